#include "policy/parse/load.h"

#include <gmock/gmock.h>

#include "absl/strings/str_replace.h"
#include "policy/compile/links.h"
#include "policy/describe.h"
#include "policy/parse/quantity.h"
#include "tests/support/scratch.h"

namespace picket {

namespace {

using ::testing::HasSubstr;

Json RuleOf(const Policy& policy, const std::string& id) {
  const Json described = Describe(policy);
  for (const Json& rule : described["rules"]) {
    if (rule["id"] == id) return rule;
  }
  return nullptr;
}

TEST(Load, FilesAsPeopleSaveThemReadLikeCleanOnes) {
  const std::string clean =
      "version: 1\nlimits:\n  memory: 512MiB\nrules:\n  - id: a\n    on: exec\n    reason: >\n     "
      " two\n      lines\n";
  std::string utf16 = "\xff\xfe";
  for (const char byte : clean) utf16 += {byte, '\0'};
  for (const std::string& saved :
       {"\xef\xbb\xbf" + clean, absl::StrReplaceAll(clean, {{"\n", "\r\n"}}),
        "# note\n---\n" + clean + "---\n", utf16,
        absl::StrReplaceAll(clean, {{"512MiB", "512 m  # enough"}, {"exec", "Exec"}})}) {
    EXPECT_EQ(Describe(Must(PolicyFrom(saved))), Describe(Must(PolicyFrom(clean)))) << saved;
  }
}

TEST(Load, AnchorsAndMergeKeysExpand) {
  const Policy policy =
      Must(PolicyFrom("rules:\n- &base {id: a, on: exec, match: {program: &tools [x, y]}, action: "
                      "kill}\n- {<<: *base, id: b, match: {parent: *tools}}"));
  EXPECT_EQ(RuleOf(policy, "b")["action"], "kill");
  EXPECT_EQ(RuleOf(policy, "b")["match"].dump(), R"({"parent":["x","y"]})");
}

TEST(Load, SizesAndDurationsAreReadAsPeopleWriteThem) {
  for (const char* size : {"512m", "512M", "512MiB", "512Mi", "0.5 GiB", "536870912"})
    EXPECT_EQ(Must(ParseSize(size)), 512 << 20) << size;
  EXPECT_EQ(Must(ParseSize("2GB")), 2'000'000'000);
  for (const char* time : {"1.5h", "90m", "1h30m", "1h 30 min", "5400", "1.5 Hours"})
    EXPECT_EQ(Must(ParseDuration(time)), absl::Minutes(90)) << time;
  for (const char* wrong : {"", "-1", "0", "1,5h", "1h30", "5x", "nan", "1e99"})
    EXPECT_FALSE(ParseDuration(wrong).ok() || ParseSize(wrong).ok()) << wrong;
  EXPECT_EQ(Must(ParseCpus("500m")), 0.5);
}

TEST(Load, ExtendsAddsRulesAndTheExtendingFileWins) {
  const Scratch files;
  files.Write("base/team.yaml",
              "mode: audit\nlimits: {pids: 9, cpus: 2}\nlists: {tools: [x]}\nrules: [{id: kept, "
              "on: exec}, {id: dropped, on: exec}]");
  files.Write("other.yaml", "extends: base/team.yaml");
  const Policy policy = Must(LoadPolicy({files.Write(
      "top.yaml",
      "extends: [./base/team.yaml, other.yaml]\ndisable: [dropped, escape-bpf]\nlimits: {pids: "
      "7}\nrules: [{id: own, on: exec, match: {program: [$tools, y]}}]")}));
  EXPECT_EQ(policy.limits.pids, 7);
  EXPECT_EQ(policy.limits.cpus, 2);
  EXPECT_EQ(RuleOf(policy, "kept")["mode"], "audit");
  EXPECT_EQ(RuleOf(policy, "own")["mode"], "enforce");
  EXPECT_EQ(RuleOf(policy, "own")["match"]["program"].dump(), R"(["x","y"])");
  EXPECT_EQ(RuleOf(policy, "dropped"), nullptr);
  EXPECT_EQ(RuleOf(policy, "escape-bpf"), nullptr);
  EXPECT_EQ(RuleOf(policy, "escape-mount")["mode"], "enforce");
}

TEST(Load, AListDoesNotServeAFileThatIsOnlyMergedAfterIt) {
  const Scratch files;
  const auto policy =
      LoadPolicy({files.Write("a.yaml", "lists: {tools: [x]}"),
                  files.Write("b.yaml", "rules: [{id: a, on: exec, match: {program: $tools}}]")});
  EXPECT_THAT(std::string(policy.status().message()),
              HasSubstr("b.yaml:1:44: unknown list \"$tools\""));
}

TEST(Load, ACycleOfExtendsIsRefused) {
  const Scratch files;
  files.Write("b.yaml", "extends: a.yaml");
  EXPECT_THAT(
      std::string(LoadPolicy({files.Write("a.yaml", "extends: b.yaml")}).status().message()),
      HasSubstr("b.yaml:1:10: extends goes in a cycle"));
}

TEST(Load, LinksWidenAMatchButALinkInTheWorkspaceNeverWidensAFileException) {
  const Scratch workspace;
  workspace.Write("real/file", "");
  ASSERT_EQ(symlink("real", workspace.PathOf("link").c_str()), 0);
  Policy policy =
      Must(PolicyFrom("rules: [{id: a, on: file, match: {path: '${workspace}/link/*'}, except: "
                      "{path: '${workspace}/link/f'}}]"));
  ASSERT_TRUE(ResolveLinks(policy, {workspace.path(), "/h"}).ok());
  EXPECT_EQ(RuleOf(policy, "a")["match"]["path"][1], workspace.PathOf("real/*"));
  EXPECT_EQ(RuleOf(policy, "a")["except"][0]["path"].size(), 1U);
}

TEST(Load, TheDescribedPolicyHoldsNoValueOfAVariable) {
  EXPECT_THAT(Describe(Must(PolicyFrom("sandbox: {env: [{TOKEN: hunter2}]}"))).dump(),
              ::testing::AllOf(HasSubstr("TOKEN"), ::testing::Not(HasSubstr("hunter2"))));
}

}  // namespace

}  // namespace picket
