#include <sys/stat.h>
#include <sys/syscall.h>

#include <filesystem>

#include "base/files.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {

namespace {

using Isolation = OnEachTier;
ON_EACH_LINUX_TIER(Isolation);
RUN_SUITE_IN(Isolation, WithContainer(kGuest61Tracepoints));
// These read what only Linux itself shows in /proc.
using HostKernelIsolation = OnEachTier;
ON_EACH_TIER(HostKernelIsolation);
RUN_SUITE_IN(HostKernelIsolation, WithContainer(kGuest61Tracepoints));

uid_t OwnerOf(const std::string& path) {
  struct stat info{};
  EXPECT_EQ(stat(path.c_str(), &info), 0) << path;
  return info.st_uid;
}

TEST_P(HostKernelIsolation, AWorkloadOfRootsHasNoPrivileges) {
  CallAsRoot();
  const Outcome run =
      Run("id -u; id -G; grep -E '^(CapPrm|CapBnd|NoNewPrivs|Seccomp):' /proc/self/status; ls "
          "/proc/self/fd; cat /proc/1/environ");
  EXPECT_EQ(run.out,
            "60999\n60999\nCapPrm:\t0000000000000000\nCapBnd:\t0000000000000000\nNoNewPrivs:"
            "\t1\nSeccomp:\t2\n0\n1\n2\n3\n");
  EXPECT_THAT(run.err, HasSubstr("Permission denied"));
}

TEST_P(HostKernelIsolation, AUsersWorkloadIsThatUserWithNoPrivileges) {
  EXPECT_EQ(Run("id -u; grep -E '^(CapPrm|CapBnd|NoNewPrivs):' /proc/self/status").out,
            "4321\nCapPrm:\t0000000000000000\nCapBnd:\t0000000000000000\nNoNewPrivs:\t1\n");
}

TEST_P(HostKernelIsolation, TheHostsFilesAreHiddenOrReadOnly) {
  const std::string secret = files_.Write("home/secret", "hunter2");
  const Outcome run =
      Run("cat " + secret +
          "; ls -A $HOME /run; ls -d /etc/ssh /etc/sudoers /var/run/* /dev/vda; grep -E ' "
          "/(usr|etc/alternatives|dev)? ' /proc/mounts | cut -d' ' -f4 | cut -c1-2 | uniq");
  EXPECT_EQ(run.out, "/run:\npicket\n\n" + files_.PathOf("home") + ":\nro\n");
}

TEST_P(Isolation, HomeAndTemporaryFoldersArePrivateAndWritable) {
  const std::string script =
      "for d in $HOME /tmp /var/tmp /dev/shm; do test ! -e $d/picket-mine && mv $(mktemp -p $d) "
      "$d/picket-mine && echo ok; done";
  EXPECT_EQ(Run(script).out, "ok\nok\nok\nok\n");
  EXPECT_EQ(Run(script).out, "ok\nok\nok\nok\n");
  EXPECT_FALSE(std::filesystem::exists("/tmp/picket-mine"));
}

TEST_P(Isolation, OnlyLoopbackExistsAndItWorks) {
  EXPECT_EQ(Run("probe tcp 127.0.0.1 8080; probe tcp ::1 8080; tail -n +2 /proc/net/route | grep "
                "-v '7F.00000000'; getent "
                "hosts localhost >/dev/null && echo named")
                .out,
            "arrived\nok\narrived\nok\nnamed\n");
}

TEST_P(Isolation, OnlyChosenVariablesGoInAndNoValueReachesTheTrail) {
  variables_ = {"SECRET=hunter2", "PASSED=swordfish", "TERM=vt100"};
  UsePolicy("sandbox: {env: [PASSED, {CI: 'true'}, {WINS: policy}]}");
  const Outcome run =
      Run("echo \"$SECRET,$PASSED,$CI,$WINS,$TERM,$PICKET_STATE_DIR\"", {"--env", "WINS=a=flag"});
  EXPECT_EQ(run.out, ",swordfish,true,a=flag,vt100,\n");
  EXPECT_THAT(Json(run.trail).dump(),
              ::testing::AllOf(Not(HasSubstr("swordfish")), Not(HasSubstr("a=flag"))));
}

TEST_P(Isolation, BothSidesEditTheWorkspaceAndTheCallerOwnsIt) {
  for (const uid_t caller : {kCallerId, 0U}) {
    if (caller == 0) CallAsRoot();
    const std::string made = absl::StrCat("made", caller);
    workspace_.Write("given", "host\n", 0600);
    EXPECT_EQ(Run("pwd; echo box >> given; echo box > " + made).out, workspace_.path() + "\n");
    EXPECT_EQ(workspace_.Read("given"), "host\nbox\n");
    for (const std::string& name : Words{"", "given", made})
      EXPECT_EQ(OwnerOf(workspace_.PathOf(name)), caller) << name;
  }
}

TEST_P(Isolation, AWorkloadOfRootsCannotLeaveASetUidFile) {
  CallAsRoot();
  const Outcome run = Run(absl::StrCat("touch a; chmod u+s a; chmod g+s a; probe syscall ",
                                       SYS_openat, " 0xffffff9c b 0x41 04755; chmod 700 a"));
  EXPECT_EQ(run.out, "EPERM\n");
  EXPECT_EQ(std::filesystem::status(workspace_.PathOf("a")).permissions(),
            std::filesystem::perms::owner_all);
  EXPECT_FALSE(workspace_.Has("b"));
}
RUN_TEST_IN(Isolation, AWorkloadOfRootsCannotLeaveASetUidFile, kMicrovmTier);

TEST_P(Isolation, MountsAreReadOnlyUnlessAskedOtherwise) {
  const std::string read = files_.Write("read/file", "r\n", 0600);
  const std::string write = files_.Write("write/file", "w\n");
  const Outcome run =
      Run(absl::StrCat("cat ", read, "; echo x >> ", read, "; echo x >> ", write, "; touch new"),
          {"--mount", ParentOf(read), "--mount", write + ":rw", "--workspace-mode", "read-only"});
  EXPECT_EQ(run.out, "r\n");
  EXPECT_EQ(files_.Read("read/file"), "r\n");
  EXPECT_EQ(files_.Read("write/file"), "w\nx\n");
  EXPECT_FALSE(workspace_.Has("new"));
}

TEST_P(Isolation, TheWorkspaceCannotBeMovedFromUnderItsRules) {
  variables_ = {"HOME=" + files_.path()};
  files_.Write("src/project/file", "");
  EXPECT_EQ(
      Run("mv ~/src ~/moved || echo stays", {"--workspace", files_.PathOf("src/project")}).out,
      "stays\n");
}

TEST_P(Isolation, TheStateFolderIsHiddenEvenInsideTheWorkspace) {
  UseOwnState();
  const Outcome run =
      Run("ls -d state; ls state; cat state/node.key", {"--workspace", files_.path()});
  EXPECT_TRUE(files_.Has("state/node.key"));
  EXPECT_EQ(run.out, "state\n");
}

TEST_P(Isolation, CallsThatWouldHideFromTheSensorAreRefused) {
  const Outcome run =
      Run(absl::StrCat("probe syscall ", SYS_io_uring_setup, " 1 xxxx; probe syscall ", SYS_clone3,
                       " 0 0; probe syscall32 20; probe syscall ", SYS_socket,
                       " 40 1 0; probe syscall ", SYS_socket, " 2 1 262"));
  EXPECT_EQ(run.out, "ENOSYS\nENOSYS\nENOSYS\nEAFNOSUPPORT\nEPROTONOSUPPORT\n");
  EXPECT_EQ(run.result["violations"], Json::object());
}

TEST_F(EndToEnd, NoLibraryIsLoadedFromTheCurrentFolder) {
  workspace_.Write("libc.so.6", "");
  for (const char* program : {PICKET_PROGRAM, HOOK_PROGRAM})
    EXPECT_THAT(Execute({program, "--version"}).err, Not(HasSubstr("shared libraries")));
}

}  // namespace

}  // namespace picket
