#include "policy/evaluate/evaluator.h"

#include <gmock/gmock.h>

#include "absl/strings/str_join.h"
#include "policy/compile/compile.h"
#include "policy/compile/strength.h"
#include "policy/evaluate/examples.h"
#include "tests/support/scratch.h"

namespace picket {

namespace {

using ::testing::IsEmpty;

class Judging : public ::testing::Test {
 protected:
  void Use(const std::string& rules) {
    policy_ = Must(PolicyFrom("rules:\n" + rules));
    std::erase_if(policy_.rules, [](const Rule& rule) { return rule.built_in; });
    evaluator_ = Must(Evaluator::Create(Must(Compile(policy_.rules)), {"/w", "/h"}));
  }

  // The IDs of the matching rules.
  std::string Hits(const Event& event) {
    return absl::StrJoin(evaluator_->Judge(event).rules, " ",
                         [this](std::string* out, size_t rule) { *out += policy_.rules[rule].id; });
  }
  std::string Read(const std::string& path) {
    return Hits({.kind = PK_FILE, .path = path, .access = PK_READ});
  }
  std::string Move(const std::string& from, const std::string& to) {
    return Hits({.kind = PK_FILE, .path = from, .target = to, .access = PK_RENAME});
  }
  std::string Connect(const std::string& ip, uint16_t port) {
    return Hits({.kind = PK_CONNECT,
                 .address = Address::Parse(ip).value_or(Address()),
                 .port = port,
                 .protocol = PK_TCP,
                 .facts = PK_EXISTS});
  }

  Policy policy_;
  std::unique_ptr<Evaluator> evaluator_;
};

TEST_F(Judging, BracesAndTrailingSlashesMeanWhatPeopleExpect) {
  Use("- {id: keys, on: file, match: {path: '*.{pem,key}'}}\n- {id: tree, on: file, match: {path: "
      "/data/}}");
  EXPECT_EQ(Read("/x/a.key"), "keys");
  EXPECT_EQ(Read("/x/a.keys"), "");
  EXPECT_EQ(Read("/data/a/b"), "tree");
  EXPECT_EQ(Read("/database"), "");
}

TEST_F(Judging, AFieldTooLongIsTrueInMatchAndFalseInExcept) {
  Use(R"(
- {id: git, on: exec, match: {program: git, args: --force}}
- {id: other, on: exec, match: {program: hg, args: --force}}
- {id: excepted, on: exec, except: [{args: safe}]})");
  const Program git = {"/usr/bin/git", "/usr/bin/git", ""};
  EXPECT_EQ(Hits({.program = git, .args = {"git", "safe"}}), "");
  EXPECT_EQ(Hits({.program = git, .args = {"git", "safe", std::string(PK_MAX_ARGS, 'x')}}),
            "git excepted");
}

TEST_F(Judging, AGlobThatWouldTakeTooLongCountsAsMatching) {
  Use(absl::StrCat("- {id: slow, on: exec, match: {args: '*", std::string(200, 'a'), "b*'}}"));
  EXPECT_EQ(Hits({.args = {"x", std::string(300, 'a')}}), "");
  EXPECT_EQ(Hits({.args = {"x", std::string(30'000, 'a')}}), "slow");
}

TEST_F(Judging, MovingOutOfAReadRulesReachCountsAsReading) {
  Use("- {id: deep, on: file, match: {path: ['${workspace}/a/b/**', '*.pem'], access: read}}");
  EXPECT_EQ(Move("/w/a/b/file", "/w/file"), "deep");
  EXPECT_EQ(Move("/w/a", "/w/z"), "deep");
  EXPECT_EQ(Move("/w/a", "/w/z.pem"), "deep");
  EXPECT_EQ(Move("/w/x.pem", "/w/x.txt"), "deep");
  EXPECT_EQ(Move("/w/a/b/file", "/w/a/b/c/file"), "");
  EXPECT_EQ(Move("/w/x.pem", "/w/y.pem"), "");
  EXPECT_EQ(Move("/w/other", "/w/else"), "");
}

TEST_F(Judging, EachPathOfARenameMeetsTheExceptionsAlone) {
  Use("- {id: confine, on: file, match: {access: change}, except: [{path: "
      "'${workspace}/out/**'}]}");
  EXPECT_EQ(Move("/w/out/a", "/w/out/b"), "");
  EXPECT_EQ(Move("/w/out/a", "/w/b"), "confine");
  EXPECT_EQ(Move("/w/b", "/w/out/a"), "confine");
}

TEST_F(Judging, RatesCountInFixedWindows) {
  Use("- {id: storm, on: exec, rate: {count: 2, per: 10s}}");
  std::vector<std::string> hits;
  for (const int second : {1, 2, 3, 9, 10, 11, 19})
    hits.push_back(Hits({.mono = absl::Seconds(second)}));
  EXPECT_THAT(hits, ::testing::ElementsAre("", "", "storm", "storm", "", "", "storm"));
}

TEST_F(Judging, AddressRangesMatchEitherSpellingOfIpv4) {
  Use("- {id: metadata, on: connect, match: {cidr: [169.254.0.0/16, 'fd00::/8'], port: [80, "
      "8000-8099]}}");
  EXPECT_EQ(Connect("169.254.169.254", 80), "metadata");
  EXPECT_EQ(Connect("::ffff:169.254.169.254", 8099), "metadata");
  EXPECT_EQ(Connect("fd00:ec2::254", 80), "metadata");
  EXPECT_EQ(Connect("169.255.0.1", 80), "");
  EXPECT_EQ(Connect("169.254.169.254", 8100), "");
}

TEST_F(Judging, AChosenNameSatisfiesMatchButNeverExcept) {
  Use("- {id: named, on: exec, match: {program: git}}\n- {id: others, on: exec, except: [{program: "
      "/usr/bin/git}]}");
  EXPECT_EQ(Hits({.program = {"/w/evil", "/usr/bin/git", ""}}), "named others");
  EXPECT_EQ(Hits({.program = {"/usr/bin/git", "/w/alias", ""}}), "named");
}

TEST_F(Judging, TenThousandPathRulesEachKeepTheirOwnFiles) {
  std::string rules;
  for (int i = 0; i < 10'000; ++i) {
    const std::array patterns = {absl::StrCat("/srv/", i, "/file"), absl::StrCat("/srv/", i, "/**"),
                                 absl::StrCat("*.e", i), absl::StrCat("/p/n", i, "-*")};
    absl::StrAppend(&rules, "- {id: r", i, ", on: file, match: {path: '", patterns.at(i % 4),
                    "'}}\n");
  }
  Use(rules);
  EXPECT_EQ(Read("/srv/9996/file"), "r9996");
  EXPECT_EQ(Read("/srv/9997/a/b.e9998"), "r9997 r9998");
  EXPECT_EQ(Read("/p/n9999-x"), "r9999");
  EXPECT_EQ(Read("/srv/9996/other"), "");
}

TEST_F(Judging, TheStrongestActsEvenPastTheMostRulesThatAnEventNames) {
  std::string rules;
  for (int i = 0; i < 2000; ++i)
    absl::StrAppend(&rules, "- {id: r", i, ", on: file, match: {path: [x, y", i, "]}}\n");
  Use(rules + "- {id: last, on: file, match: {path: x}, action: kill}");
  const Decision decision = evaluator_->Judge({.kind = PK_FILE, .path = "/x", .access = PK_READ});
  EXPECT_EQ(decision.enforced, PK_KILL);
  EXPECT_EQ(decision.unknown, PK_UNKNOWN_RULES);
  EXPECT_EQ(Read("/y7"), "r7");
}

TEST_F(Judging, StrengthFollowsWhatTheHookCanSee) {
  Use(R"(
- {id: a, on: file, match: {access: [read, delete]}}
- {id: b, on: connect, match: {port: 22}}
- {id: c, on: connect}
- {id: d, on: syscall, match: {name: mkdir}}
- {id: e, on: syscall, match: {name: mkdir, program: git}}
- {id: f, on: syscall, match: {name: mount, program: git}}
- {id: g, on: exec, match: {program: git}}
- {id: h, on: exec, match: {program: git}, except: [{args: status}]})");
  const auto strengths = [this](HookSet hooks) {
    std::vector<std::string> texts;
    texts.reserve(policy_.rules.size());
    policy_.hooks = hooks;
    for (const Rule& rule : policy_.rules) texts.push_back(StrengthOf(rule, policy_).ToString());
    return texts;
  };
  EXPECT_THAT(strengths(HookSet::kTracepoints),
              ::testing::ElementsAre("stopped (read), detected (delete)", "prevented",
                                     "prevented (tcp, udp, icmp), stopped (unix)", "prevented",
                                     "detected", "prevented", "stopped", "stopped"));
  EXPECT_THAT(strengths(HookSet::kLsm),
              ::testing::ElementsAre("prevented", "prevented", "prevented", "prevented", "detected",
                                     "prevented", "prevented", "stopped"));
}

TEST(Examples, ThoseOfTheBaselinePassAndEveryRuleHasOne) {
  const Policy baseline = Must(PolicyFrom("version: 1"));
  for (const Rule& rule : baseline.rules)
    EXPECT_FALSE(rule.examples.empty() || rule.reason.empty()) << rule.id;
  EXPECT_THAT(Must(RunExamples(baseline, {"/w", "/h"})).failures, IsEmpty());
}

TEST(Examples, EachWrongOneIsReportedWithItsLine) {
  const Policy policy = Must(PolicyFrom(R"(rules:
- id: force
  on: exec
  match: {program: git, args: {all: [push, [-f, --force]]}, parent: make}
  examples:
    hit: [{command: git push -f, parent: make}, {command: git push 'x -f', parent: make}]
    miss: [git push -f, {command: git push --force, parent: make}])"));
  EXPECT_THAT(Must(RunExamples(policy, {"/w", "/h"})).failures,
              ::testing::ElementsAre(::testing::HasSubstr(":6:49: rule \"force\" does not match"),
                                     ::testing::HasSubstr(":7:25: rule \"force\" matches")));
}

}  // namespace

}  // namespace picket
