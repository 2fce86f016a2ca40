#include <set>

#include "absl/strings/str_join.h"
#include "base/files.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"
#include "tests/support/naive_matcher.h"

namespace picket {

namespace {

class FileRules : public EndToEnd {
 protected:
  void SetUp() override {
    EndToEnd::SetUp();
    workspace_.Write("data/exports/secret", "hunter2");
    UseRules(
        "- {id: private, on: file, match: {path: '${workspace}/data/exports/**', access: read}, "
        "action: deny}");
  }
};
RUN_SUITE_IN(FileRules, kGuest61Tracepoints, kGuest612Lsm);

TEST_F(FileRules, ADeniedReadSeesNothingHoweverTheFileIsNamed) {
  const Outcome run =
      Run("ln -s data/exports/secret link; cat link; cat data/../data/exports/secret; cat "
          "/proc/self/cwd/data/exports/secret; cd data; cat exports/secret; echo on");
  EXPECT_EQ(run.out, "on\n");
  EXPECT_EQ(run.Records("file", "/path", workspace_.PathOf("data/exports/secret")).size(), 4U);
  EXPECT_EQ(run.result["violations"]["private"], 4);
}

TEST_F(FileRules, MovingOrLinkingOutOfReachIsARead) {
  UseRules(
      "- {id: private, on: file, match: {path: '${workspace}/data/exports/**', access: read}, "
      "action: kill}");
  for (const char* script :
       {"ln data/exports/secret out; cat out", "mv data moved; cat moved/exports/secret"}) {
    const Outcome run = Run(script);
    EXPECT_EQ(run.out, "") << script;
    EXPECT_EQ(run.Hit("private")["access"][0], "read");
  }
}

TEST_F(FileRules, AFailedCallIsJudgedOnTheRequestedPath) {
  const Outcome run = Run("cd data; cat ./none/../exports//missing; echo $?");
  EXPECT_EQ(run.out, "1\n");
  const Json hit = run.Hit("private");
  EXPECT_EQ(hit["path"], workspace_.PathOf("data/exports/missing"));
  EXPECT_EQ(hit["resolved"], false);
  EXPECT_EQ(hit["errno"], "ENOENT");
  EXPECT_EQ(hit["outcome"], "refused");
}

TEST_F(FileRules, APathTooLongToReadIsNoWayOut) {
  const std::string name(250, 'd');
  const Outcome run = Run("cd data/exports; for i in $(seq 17); do mkdir " + name + " && cd -P " +
                              name + "; done 2>/dev/null; echo x > f; cat f",
                          {"--mode", "audit"});
  EXPECT_THAT(run.Records("file", "/truncated", "path"), Not(IsEmpty()));
  EXPECT_GE(run.result["violations"]["private"], 1);
}

TEST_F(FileRules, EachKindOfChangeIsSeenButDevicesAndPipesAreNone) {
  UseRules("- {id: changes, on: file, match: {access: change}}");
  const Outcome run =
      Run("echo > a; echo >> a; chmod 600 a; mv a b; ln b c; rm b; mkdir -p $PWD/d; rmdir d; ln -s "
          "c e; echo > /dev/null; echo > /dev/stdout");
  Words seen;
  for (const Json& record : run.Records("file", "/rules", "changes")) {
    seen.push_back(absl::StrCat(absl::StrJoin(TextsOf(record, "access"), "+"), " ",
                                NameOf(TextOf(record, "path")), NameOf(TextOf(record, "target"))));
  }
  EXPECT_THAT(seen, ElementsAre("write+create a", "write a", "chmod a", "rename ab", "link bc",
                                "delete b", "create d", "delete d", "create e"));
}

TEST_F(FileRules, AChangeIsReportedAsDeniedOnlyWhereItWasPrevented) {
  UseRules("- {id: keep, on: file, match: {path: secret, access: change}, action: deny}");
  const Outcome appended = Run("echo more >> data/exports/secret");
  EXPECT_EQ(workspace_.Read("data/exports/secret"), "hunter2");
  EXPECT_EQ(appended.Hit("keep")["outcome"], UsesLsm() ? "refused" : "killed");
  const Outcome removed = Run("rm data/exports/secret");
  EXPECT_EQ(workspace_.Has("data/exports/secret"), UsesLsm());
  if (UsesLsm()) {
    EXPECT_THAT(removed.err, HasSubstr("picket: denied delete"));
    return;
  }
  EXPECT_EQ(removed.Hit("keep")["outcome"], "happened");
  EXPECT_THAT(removed.err, ::testing::AllOf(HasSubstr("warning: "), HasSubstr("too late to undo"),
                                            Not(HasSubstr("denied"))));
}

TEST_F(FileRules, AnExceptionTrustsTheProgramNotItsName) {
  UseRules(
      "- {id: private, on: file, match: {path: secret}, except: [{program: /bin/cat}], action: "
      "deny}");
  EXPECT_EQ(Run("cp /bin/cat cat; ./cat data/exports/secret; echo; cat data/exports/secret").out,
            "\nhunter2");
}

TEST_F(FileRules, TheKernelAgreesWithTheNaiveMatcher) {
  RandomNames random(7);
  Words patterns(150);
  std::string rules;
  for (size_t i = 0; i < patterns.size(); ++i) {
    patterns[i] = random.PathPattern();
    absl::StrAppend(&rules, "- {id: r", i, ", on: file, action: record, match: {path: '",
                    patterns[i], "'}}\n");
  }
  UseRules(rules);
  std::set<std::string> paths;
  while (paths.size() < 300) paths.insert(workspace_.path() + random.Components(4));
  for (const std::string& path : paths)
    workspace_.Write(path.substr(workspace_.path().size()) + "/file", "");
  Words command = {"cat"};
  command.insert(command.end(), paths.begin(), paths.end());
  const Outcome run = RunDirectly(command);
  const Anchors anchors = {workspace_.path(), TextOf(run.trail.at(0), "home")};
  for (const Json& record : run.Records("file")) {
    const std::string path = TextOf(record, "path");
    Words expected;
    for (size_t i = 0; i < patterns.size(); ++i) {
      if (NaivePathMatches(patterns[i], path, anchors)) expected.push_back(absl::StrCat("r", i));
    }
    EXPECT_EQ(TextsOf(record, "rules"), expected) << path;
    paths.erase(path);
  }
  EXPECT_THAT(paths, IsEmpty());
}

TEST_F(FileRules, GvisorSaysWhyItCannotUseAFolderWhoseNameIsNotUtf8) {
  UseTier("gvisor");
  if (IsSkipped()) return;
  const Outcome run = Run("true", {"--workspace", ParentOf(workspace_.Write("\xff/file", ""))});
  EXPECT_EQ(run.status, 125);
  EXPECT_THAT(run.err, HasSubstr("whose name is not UTF-8"));
}

}  // namespace

}  // namespace picket
