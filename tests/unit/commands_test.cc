// Rules that read a command as its program would, and the packs that are written on them.

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "base/files.h"
#include "policy/compile/rule_checks.h"
#include "policy/evaluate/evaluator.h"
#include "policy/evaluate/examples.h"
#include "policy/parse/built_in.h"
#include "policy/parse/load.h"
#include "tests/support/scratch.h"

namespace picket {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::vector<std::string> FailedExamples(const Policy& policy) {
  return Must(RunExamples(policy, {"/w", "/h"})).failures;
}

Policy EveryPack() {
  std::vector<std::string> names;
  for (const BuiltInPolicy& policy : BuiltInPolicies()) {
    if (absl::StartsWith(policy.name, "picket:pack/")) names.emplace_back(policy.name);
  }
  return Must(LoadPolicy(names));
}

TEST(CommandMeaning, SubcommandsOptionsAndOperandsAreToldApart) {
  EXPECT_THAT(FailedExamples(Must(PolicyFrom(R"(rules:
- id: subcommand
  on: exec
  match: {subcommand: [push, "auth can-*"]}
  examples:
    hit: [git push, git -C a -c b=c push x, git --git-dir=a push, tool -v push, kubectl auth -n a can-i x]
    miss: [git stash push, git -C push log, git pushed, kubectl auth, kubectl can-i auth]
- id: short
  on: exec
  match: {options: -f}
  examples:
    hit: [git push -f, git push -uf x, git push -fu, git push x -f, tool -xf, git commit -m a -f]
    miss: [git push --f, git push f, git push -- -f, git commit -m -f, git commit -amfix, tool -x/f, tool -F]
- id: long
  on: exec
  match: {options: [--force, -destroy]}
  examples:
    hit: [tool --force, tool --force=yes, tool -destroy]
    miss: [tool --force-with-lease, tool force, git commit --message --force, tool -des]
- id: valued
  on: exec
  match: {options: [--pid=host, "-v /:*"]}
  examples:
    hit: [tool --pid=host, tool --pid host, "tool -v /:a", "tool -iv /:a", "tool -v/:a", "tool -v=/:a"]
    miss: [tool --pid, tool --pid=other host, "tool -vi /:a", "tool /:a -v"]
- id: operand
  on: exec
  match: {operands: [main, push, -x, "-"]}
  examples:
    hit: [git push origin main, git log push, tool push, tool -- -x, tool -]
    miss: [git push, git push -o main, tool -x, tool --to=main, main]
)"))),
              IsEmpty());
}

TEST(CommandMeaning, AScriptsInterpreterAndNameAreNoOperands) {
  const Policy policy = Must(PolicyFrom(
      "rules: [{id: a, on: exec, match: {subcommand: publish}, except: {options: -u}}]"));
  const auto evaluator = Must(Evaluator::Create(Must(Compile({policy.rules.back()})), {}));
  const Program script{"/bin/dash", "/usr/bin/npm", "/bin/sh"};
  EXPECT_EQ(
      evaluator->Judge({.program = script, .args = {"/bin/sh", "-eu", "/usr/bin/npm", "publish"}})
          .verdict,
      PK_ALERT);
  EXPECT_EQ(
      evaluator->Judge({.program = script, .args = {"/bin/sh", "/usr/bin/npm", "run", "publish"}})
          .verdict,
      PK_RECORD);
}

TEST(CommandMeaning, AnExceptionForOneRefOfAPushCoversNoOther) {
  EXPECT_THAT(FailedExamples(Must(PolicyFrom(R"(rules:
- id: only-topics
  on: http
  match: {ref: "*"}
  except: {ref: "topic/*"}
  examples:
    hit: [{ref: main}, {ref: [topic/a, main]}, {ref: refs/tags/topic/a}]
    miss: [{ref: [topic/a, topic/b]}, GET example.com/a]
)"))),
              IsEmpty());
}

TEST(PackRules, NoOrdinaryCommandRaisesAnything) {
  Policy packs = EveryPack();
  const std::string corpus = Must(ReadFile(ParentOf(__FILE__) + "/ordinary_commands.txt"));
  std::vector<Example> misses;
  for (const absl::string_view line : absl::StrSplit(corpus, '\n', absl::SkipEmpty())) {
    if (line[0] != '#')
      misses.push_back({false, std::make_shared<Yaml>(
                                   Yaml{.type = Yaml::Type::kText, .text = std::string(line)})});
  }
  ASSERT_GT(misses.size(), 300);
  // A rule with a rate objects to no single command.
  std::erase_if(packs.rules, [](const Rule& rule) { return rule.kind != PK_EXEC || rule.rate; });
  for (Rule& rule : packs.rules) rule.examples = misses;
  EXPECT_THAT(FailedExamples(packs), IsEmpty());
}

TEST(PackRules, EachHasANearMissAndNoneEndsASandboxForACommand) {
  for (const Rule& rule : EveryPack().rules) {
    if (!rule.where.ToString().starts_with("picket:pack/")) continue;
    EXPECT_THAT(rule.examples, Contains(::testing::Field(&Example::should_hit, false))) << rule.id;
    EXPECT_FALSE(rule.kind == PK_EXEC && rule.action == PK_KILL) << rule.id;
  }
}

TEST(PackRules, ARulesPartsAreDisabledExceptedAndChangedWithIt) {
  const Policy policy = Must(PolicyFrom(R"(extends: [picket:pack/destructive, picket:pack/mining]
disable: [destructive-git-discard]
exceptions: {destructive-cloud: {args: scratch}}
actions: {destructive-git-push: alert, mining-arguments: kill})"));
  const auto find = [&policy](const char* id) {
    return std::ranges::find(policy.rules, id, &Rule::id);
  };
  EXPECT_TRUE(find("destructive-git-discard.clean") == policy.rules.end());
  EXPECT_EQ(find("destructive-cloud.buckets")->except.back().conditions[0].field, Field::kArgs);
  EXPECT_EQ(find("destructive-git-push.refspec")->action, PK_ALERT);
  EXPECT_EQ(find("mining-arguments")->action, PK_KILL);
}

// As an agent's shell is given.
TEST(PackRules, ArgumentsTooLongToJudgeRaiseNothingForAShell) {
  Policy packs = EveryPack();
  std::erase_if(packs.rules, [](const Rule& rule) { return rule.kind != PK_EXEC || rule.rate; });
  for (Rule& rule : packs.rules)
    rule.examples = {
        {false, std::make_shared<Yaml>(
                    Yaml{.type = Yaml::Type::kText, .text = "sh -c " + std::string(40'000, 'x')})}};
  EXPECT_THAT(FailedExamples(packs), IsEmpty());
}

std::vector<std::string> DeadIn(const std::string& rule) {
  return FindDeadConditions(Must(PolicyFrom("rules: [{id: a, " + rule + "}]")));
}

TEST(RuleChecks, AConditionThatNeverMatchesIsNamedWithItsCause) {
  for (const auto& [rule, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"on: exec, match: {program: git status}", "only a name or a path"},
           {"on: exec, match: {parent: /usr/bin/git push}", "only a name or a path"},
           {"on: exec, match: {program: 'git, curl'}", "write a list"},
           {"on: dns, match: {host: 'a.test,b.test'}", "write a list"},
           {"on: exec, match: {program: \u201cgit\u201d}", "typographic quotes"},
           {"on: file, except: {path: \u2018.env\u2019}", "typographic quotes"},
           {"on: exec, match: {args: \u2014force}", "typographic dash"},
           {"on: exec, when: {not: {program: [a,\u00a0b]}}", "no-break space"},
           {"on: http, match: {path: '/search?q=*'}", "no query"}})
    EXPECT_THAT(DeadIn(rule), ::testing::ElementsAre(HasSubstr(cause))) << rule;
  for (const char* rule :
       {"on: exec, match: {program: ['{git,curl}', '/opt/My App/run', 'Web\\ Content']}",
        "on: exec, match: {args: ['a, b', 'it\u2019s']}", "on: http, match: {path: '/v?/users'}"})
    EXPECT_THAT(DeadIn(rule), IsEmpty()) << rule;
}

TEST(RuleChecks, AnExceptionThatTheWorkloadCanClaimAndAnUnreadPushAreWarnedOf) {
  const auto loopholes = [](const std::string& text) {
    return FindLoopholes(Must(PolicyFrom(text)), {"/w", "/h"});
  };
  for (const char* program : {"'${workspace}/tool'", "~/bin/a", "/tmp/a", "/w/a", "'/**/git'"})
    EXPECT_THAT(
        loopholes(absl::StrCat("rules: [{id: a, on: file, except: {program: ", program, "}}]")),
        Contains(HasSubstr("the workload can write")))
        << program;
  EXPECT_THAT(loopholes("rules: [{id: a, on: exec, except: [{program: /usr/bin/git}, {program: "
                        "/w/a, written: false}]}]"),
              IsEmpty());
  const std::string guard = "rules: [{id: a, on: http, match: {ref: main}}]\n";
  EXPECT_THAT(loopholes(guard + "egress: [a.test]"), IsEmpty());
  EXPECT_THAT(loopholes(guard + "egress: [{host: a.test, ports: [22]}]"),
              Contains(HasSubstr("over SSH")));
}

TEST(RuleChecks, ATabOrANoBreakSpaceIsNamed) {
  for (const char* text : {"rules:\n\t- id: a\n", "rules:\n  - id: a\n\ton: exec\n"})
    EXPECT_THAT(std::string(PolicyFrom(text).status().message()), HasSubstr("a tab")) << text;
  for (const char* text :
       {"name:\u00a0a\n", "rules:\n\u00a0\u00a0- id: a\n",
        "rules:\n  - id: a\n    on:\u00a0exec\n    action: deny\n", "rules:\n  -\u00a0id: a\n",
        "mode: \u00a0audit", "limits:\n\u00a0\u00a0pids: 5"})
    EXPECT_THAT(std::string(PolicyFrom(text).status().message()), HasSubstr("no-break space"))
        << text;
}

}  // namespace
}  // namespace picket
