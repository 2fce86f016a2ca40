#include <gmock/gmock.h>

#include "policy/compile/compile.h"
#include "policy/compile/strength.h"
#include "policy/parse/load.h"
#include "tests/support/scratch.h"

namespace picket {

namespace {

using ::testing::HasSubstr;

std::string ErrorOf(const std::string& text) {
  const absl::StatusOr<Policy> policy = PolicyFrom(text);
  absl::Status status = policy.status();
  if (status.ok()) status = Compile(policy->rules).status();
  if (status.ok()) status = CheckStrengths(*policy).status();
  return std::string(status.message());
}

std::string RuleError(const std::string& fields) {
  return ErrorOf("rules:\n- {id: r, " + fields + "}");
}

template <typename Line>
std::string Repeated(const std::string& start, int count, Line line) {
  std::string text = start;
  for (int i = 0; i < count; ++i) text += line(i);
  return text;
}

TEST(PolicyErrors, AMisspeltKeyIsPlacedAndCorrected) {
  EXPECT_THAT(
      ErrorOf("rules:\n  - id: no-force-push\n    on: exec\n    acton: deny\n"),
      HasSubstr(
          R"(team.yaml:4:5: unknown key "acton" in rule "no-force-push"; did you mean "action"?)"));
}

TEST(PolicyErrors, ABrokenFileNamesTheCause) {
  for (const auto& [text, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"", "1:1: the policy is empty"},
           {"version: 2\nnovel: 1", "1:10: unknown version"},
           {"- a", "must be a map"},
           {"name: a\nname: b", "2:1: duplicate key"},
           {"name: a\n---\nname: b", "second YAML document"},
           {"limits:\n\tpids: 3", "a tab here"},
           {"name: caf\xe9\n", "UTF-8"},
           {"lists:\n  a: *.pem", "needs quotes"},
           {"limits: {memory: 512}", "without a unit is bytes"},
           {"limits: {timeout: soon}", "1:19: \"soon\" is not a duration"},
           {"limits: {disk: lots}", "is not a size"},
           {"sandbox: {tier: microwm}", "microvm"},
           {"sandbox: {root: perhaps}", "root"},
           {"extends: missing.yaml", "1:10: cannot open"},
           {"extends: picket:basline", "did you mean \"picket:baseline\""},
           {"disable: [escape-bfp]", "did you mean \"escape-bpf\""},
           {"rules: [{id: escape-bpf, on: exec}]", "duplicate rule id"}}) {
    EXPECT_THAT(ErrorOf(text), HasSubstr(cause)) << text;
  }
}

TEST(PolicyErrors, ARuleThatCouldNotDoWhatItSaysIsRefused) {
  for (const auto& [fields, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"on: exec, match: {path: /x}", "unknown key \"path\""},
           {"on: exec, match: ", "is empty"},
           {"on: exec, match: {args: []}", "empty list"},
           {"on: exec, except: [{program: git}]", "absolute path"},
           {"on: exec, except: [{}]", "is empty"},
           {"on: exec, rate: {count: 3}", "both count and per"},
           {"on: file, match: {path: src/a}", "relative path"},
           {"on: file, match: {path: '${home}/a'}", "only variable"},
           {"on: file, match: {path: /a/../b}", "never holds .."},
           {"on: file, match: {path: '/a[b'}", "never closed"},
           {"on: file, match: {path: /proc/self/environ}", "write /proc/*/"},
           {"on: connect, match: {host: 10.0.0.1}", "use cidr"},
           {"on: file, match: {access: raed}", "did you mean \"read\""},
           {"on: file, match: {access: write}, require: prevented",
            "requires prevented, but here it is detected"},
           {"on: connect, match: {cidr: 10.0.0.0/33}", "not an address range"},
           {"on: connect, match: {port: 70000}", "not a port"},
           {"on: connect, match: {port: 1, path: /s}", "can match nothing"},
           {"on: syscall, match: {name: ptrcae}", "did you mean \"ptrace\""},
           {"on: syscall, match: {name: exit_group}", "never returns"},
           {"on: syscall, match: {name: mount, flags: CLONE_NEWNS}", "knows no flag"}}) {
    EXPECT_THAT(RuleError(fields), ::testing::AllOf(HasSubstr("team.yaml:2:"), HasSubstr(cause)))
        << fields;
  }
}

TEST(PolicyErrors, InputPastAStatedLimitIsRefused) {
  EXPECT_THAT(std::string(LoadPolicy({"/dev/zero"}).status().message()),
              HasSubstr("larger than the limit"));
  EXPECT_THAT(ErrorOf("name: " + std::string(100'000, '[')),
              HasSubstr("nested deeper than the limit"));
  EXPECT_THAT(ErrorOf(Repeated("lists:\n  l0: &l0 [x]\n", 30,
                               [](int i) {
                                 return absl::StrCat("  l", i + 1, ": &l", i + 1, " [*l", i, ", *l",
                                                     i, ", *l", i, "]\n");
                               })),
              HasSubstr("aliases expanded"));
  EXPECT_THAT(ErrorOf(Repeated(
                  "lists:\n  l0: [x]\n", 60,
                  [](int i) { return absl::StrCat("  l", i + 1, ": [$l", i, ", $l", i, "]\n"); })),
              HasSubstr("lists expanded"));
  EXPECT_THAT(
      RuleError(Repeated("on: file, match: {path: '", 40, [](int) { return "{a,b}"; }) + "'}"),
      HasSubstr("alternatives"));
  EXPECT_THAT(
      RuleError(Repeated("on: file, match: {path: '", 40, [](int) { return "a**"; }) + "'}"),
      HasSubstr("alternatives"));
  const auto rules = [](int count, const std::string& before, const std::string& after) {
    return ErrorOf(Repeated("rules:\n", count, [&](int i) {
      return absl::StrCat("- {id: r", i, ", on: file, ", before, i, after, "}\n");
    }));
  };
  EXPECT_THAT(rules(17'000, "reason: r", ""), HasSubstr("limit of 16384 rules"));
  EXPECT_THAT(rules(1100, "action: deny, match: {path: 'a*", "*b'}"),
              HasSubstr("limit of 1024 general globs"));
  EXPECT_THAT(rules(70, "mark: m", ""), HasSubstr("limit of 64 marks"));
  EXPECT_THAT(rules(70, "rate: {per: 1s, count: 1", "}"),
              HasSubstr("limit of 64 rules with a rate"));
  EXPECT_THAT(rules(600, "action: deny, match: {parent: p", "}"),
              HasSubstr("limit of 512 different"));
  EXPECT_THAT(rules(3000, "action: deny, match: {path: /",
                    Repeated("", 60, [](int) { return "/a"; }) + "}"),
              HasSubstr("match tables are past the limit"));
}

}  // namespace

}  // namespace picket
