// Files with a credential's name that are none: those that the sandbox made, and committed ones.
#include "base/child.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class Origins : public OnEachTier {
 protected:
  void SetUp() override {
    OnEachTier::SetUp();
    SKIP_UNLESS(FindSystemProgram("git"), "needs git");
    workspace_.Write("tests/.kube/config", "dummy\n");
    Host("git init -q; git add -A; git -c user.name=a -c user.email=a@b commit -qm one");
  }
};
ON_EACH_LINUX_TIER(Origins);
RUN_SUITE_IN(Origins, kGuest61Lsm);

TEST_P(Origins, ACommittedFixtureIsReadRestoredAndMoved) {
  const Outcome run = Run("git grep -h dummy; git status -s; cat tests/.kube/config");
  EXPECT_EQ(run.out, "dummy\ndummy\n") << run.err;
  EXPECT_EQ(run.result["violations"], Json::object());
  EXPECT_THAT(run.Records("file", "/origin", "commit"), Not(IsEmpty()));
  EXPECT_EQ(Run("rm -r tests; git checkout -q .; grep -rh dummy tests").out, "dummy\n");
}
RUN_TEST_IN(Origins, ACommittedFixtureIsReadRestoredAndMoved, kGuest612Lsm, kMicrovmSlow);

TEST_P(Origins, WhatTheSandboxMadeIsItsOwn) {
  const bool knows_workspace = tier_ != "gvisor";
  const Outcome run = Run(absl::StrCat("for d in $(mktemp -d) ~", knows_workspace ? " ." : "",
                                       "; do mkdir $d/.aws; echo x >$d/.aws/new; mv $d/.aws/new "
                                       "$d/.aws/credentials; echo y >>$d/.aws/credentials; cat "
                                       "$d/.aws/credentials; done"));
  EXPECT_EQ(run.out, knows_workspace ? "x\ny\nx\ny\nx\ny\n" : "x\ny\nx\ny\n") << run.err;
  EXPECT_EQ(run.result["violations"], Json::object());
}
RUN_TEST_IN(Origins, WhatTheSandboxMadeIsItsOwn, kGuest612Lsm);

TEST_P(Origins, ARealOneStillEndsARun) {
  workspace_.Write("tests/.kube/config", "real\n");
  workspace_.Write(".aws/credentials", "real\n");
  for (const char* script :
       {"cat tests/.kube/config", "echo >>.aws/credentials; cat .aws/credentials",
        "touch .aws/credentials; cat .aws/credentials"}) {
    const Outcome run = Run(absl::StrCat(script, " >/dev/null; sleep 100"));
    EXPECT_EQ(run.status, 137) << script;
    EXPECT_EQ(run.result["rule"], "credential-files");
  }
}

TEST_P(Origins, WhatTheHostWritesMeanwhileIsReal) {
  for (const std::string path : {"tests/.kube/config", ".netrc"}) {
    const auto run = Start(absl::StrCat("echo own >.netrc; echo ready; ", Await("go"),
                                        "rm go; cat ", path, " >/dev/null; sleep 100"));
    ASSERT_TRUE(run->Prints("ready"));
    workspace_.Write(path, "a real one\n");
    workspace_.Write("go", "");
    EXPECT_EQ(Finish(*run).result["rule"], "credential-files") << path;
  }
}

TEST_P(Origins, UnderAnAgentsProfileTheReadIsRefusedAndTheReaderLives) {
  workspace_.Write("deploy/.aws/credentials", "real\n");
  const Outcome run =
      Run("grep -rh -e real -e dummy deploy tests; echo $?; cat $PICKET_DENIALS >&2",
          {"--policy", "picket:agent/claude"});
  EXPECT_EQ(run.out, "dummy\n2\n") << run.err;
  EXPECT_THAT(run.err, HasSubstr(R"("rule":"credential-files")"));
}

}  // namespace
}  // namespace picket
