// What a workload inherits from the caller's shell.
#include <sys/mount.h>

#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "tests/e2e/caller_account.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class Inheritance : public OnEachTier {
 protected:
  // The script runs in the caller's bash, where `boxed` is a run that calls sudo itself.
  Outcome Shell(const std::string& script) const {
    return AsCaller(
        {"bash", "-c",
         absl::StrCat("boxed() { ", CommandLine(RunCommand({})), " \"$@\"; }; ", script)});
  }
};
ON_EACH_LINUX_TIER(Inheritance);

TEST_P(Inheritance, ATeamsFolderCanBeAWorkspace) {
  ASSERT_EQ(chown(workspace_.path().c_str(), 0, kTeamId), 0);
  ASSERT_EQ(chmod(workspace_.path().c_str(), 02770), 0);
  EXPECT_EQ(Run("id -Gn; echo x >one").out, Host("id -Gn"));
  EXPECT_EQ(Shell("boxed sh -c 'echo y >two'; cat one two").out, "x\ny\n");
}

TEST_P(Inheritance, TheLocaleTheUmaskAndTheLimitsCrossSudoButOtherVariablesDoNot) {
  const Outcome run = Shell(
      "export LANG=C.UTF-8 TZ=XYZ-9 PAGER=cat EDITOR=/nowhere/vi AWS_KEY=k; umask 077; ulimit -Sn "
      "321; "
      "trap '' USR1; boxed sh -c 'printf \xc3\xa9 | wc -m; date +%Z; umask; ulimit -n; kill -USR1 "
      "$$; "
      "echo $PAGER,$EDITOR,$AWS_KEY'");
  EXPECT_EQ(run.out, "1\nXYZ\n0077\n321\ncat,,\n") << run.err;
}
RUN_TEST_IN(Inheritance, TheLocaleTheUmaskAndTheLimitsCrossSudoButOtherVariablesDoNot,
            kMicrovmSlow);

TEST_P(Inheritance, FilesAndPipesPassAsDescriptors) {
  const Outcome run = Shell(
      "echo two >in; boxed sh -c 'cat $0; cat <&4; echo log >&5; echo three >&6' <(echo one) "
      "4<in 5>~/log 6>&1; cat ~/log");
  EXPECT_EQ(run.out, "one\ntwo\nthree\nlog\n") << run.err;
}
RUN_TEST_IN(Inheritance, FilesAndPipesPassAsDescriptors, kMicrovmSlow);

TEST_P(Inheritance, ADescriptorIsNoWayOut) {
  files_.Write("home/private", "secret\n");
  const Outcome run = Shell(
      "boxed sh -c 'cat /dev/fd/4/private; echo changed >/dev/fd/5' 4<~ 5<~/private; cat "
      "~/private");
  EXPECT_EQ(run.out, "secret\n");
  EXPECT_THAT(run.err, HasSubstr("does not get descriptor 4 (a folder)"));
}

TEST_P(Inheritance, ATerminalsOwnDescriptionComesAlong) {
  files_.Write("home/.terminfo/n/new-term", std::string("\x1a\x01") + "entry");
  variables_ = {"TERM=new-term"};
  EXPECT_EQ(Run("tail -c 5 ~/.terminfo/n/$TERM").out, "entry");
}

TEST_P(Inheritance, AFileSystemThatRefusesRootCanBeAWorkspace) {
  SKIP_UNLESS(FindSystemProgram("bindfs") && access("/dev/fuse", F_OK) == 0,
              "needs bindfs and FUSE");
  files_.Write("backing/file", "read\n");
  const std::string folder = ParentOf(files_.Write("fuse/covered", ""));
  const std::string user = absl::StrCat(kCallerId);
  const Process server(
      {"setpriv", "--reuid", user, "--regid", user, "--clear-groups", "--pdeathsig=keep",
       "--inh-caps=+sys_admin,+dac_override", "--ambient-caps=+sys_admin,+dac_override", "bindfs",
       "-f", "-n", "-o", "nonempty", files_.PathOf("backing"), folder},
      "/", {});
  ASSERT_TRUE(Eventually([&folder] { return access(folder.c_str(), R_OK) != 0; }));
  const Outcome run = Shell("cd " + folder + "; boxed sh -c 'cat file; echo wrote >new'");
  umount2(folder.c_str(), MNT_DETACH);
  if (tier_ == "gvisor") {
    EXPECT_THAT(run.err, HasSubstr("gVisor serves files as root"));
    return;
  }
  EXPECT_EQ(run.out, "read\n") << run.err;
  EXPECT_EQ(files_.Read("backing/new"), "wrote\n");
}

}  // namespace
}  // namespace picket
