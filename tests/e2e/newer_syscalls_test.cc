// Syscalls that are newer than the build's headers, and those that Picket does not know.
#include <sys/xattr.h>

#include "tests/e2e/groups.h"
#include "tests/e2e/pods.h"

namespace picket {
namespace {

using NewerSyscalls = EndToEnd;
RUN_SUITE_IN(NewerSyscalls, kGuest612Lsm);

TEST_F(NewerSyscalls, ASandboxIsRefusedThemAndRulesCanNameThem) {
  const std::string file = workspace_.Write("file", "");
  ASSERT_EQ(setxattr(file.c_str(), "user.a", "b", 1, 0), 0);
  UseRules("- {id: named, on: syscall, match: {name: [removexattrat, syscall_335, unknown]}}");
  const Outcome run =
      Run("probe syscall 466 0xffffff9c file 0 user.a; probe syscall 467; probe syscall 400; probe "
          "syscall 511");
  EXPECT_EQ(run.out, "ENOSYS\nENOSYS\nENOSYS\nENOSYS\n");
  EXPECT_EQ(getxattr(file.c_str(), "user.a", nullptr, 0), 1);
  EXPECT_EQ(run.result["violations"], Json({{"named", 3}}));
  EXPECT_EQ(run.Records("syscall", "/name", "syscall_511").size(), 1U);
  ExpectReplayAgrees(run);
}

using NewerSyscallsInPods = Pods;
RUN_SUITE_IN(NewerSyscallsInPods, kGuest612LsmSlow);

TEST_F(NewerSyscallsInPods, ThoseThatChangeAFileMeetAChmodRule) {
  workspace_.Write("file", "");
  SetPolicy("rules: [{id: r, on: file, match: {path: /work/file, access: chmod}, action: kill}]");
  StartAgent();
  // The last names its file by a descriptor and AT_EMPTY_PATH.
  for (const std::string call : {"452 0xffffff9c file 0644 0", "463 0xffffff9c file 0 user.a 0 0",
                                 "466 0xffffff9c file 0 user.a", "469 0xffffff9c file 0 0 0",
                                 "466 0 0 0x1000 user.a <file"}) {
    const Outcome run = RunPod("probe syscall " + call + "; sleep 60");
    EXPECT_EQ(run.status, 137) << call;
    EXPECT_EQ(run.Hit("r")["path"], "/work/file") << call;
  }
}

TEST_F(NewerSyscallsInPods, AnUnknownOneIsAViolation) {
  SetPolicy("");
  StartAgent();
  // No kernel assigns the first three. The shell's handler returns by sigreturn.
  const Outcome run = RunPod(
      "for n in 400 514 100000 462; do probe syscall $n 1; done; trap : USR1; kill -USR1 $$");
  EXPECT_EQ(run.result["violations"], Json({{"picket:unknown-syscall", 3}}));
  for (const char* name : {"syscall_400", "syscall_514", "syscall_100000"})
    EXPECT_EQ(run.Records("syscall", "/name", name).size(), 1U) << name;
}

}  // namespace
}  // namespace picket
