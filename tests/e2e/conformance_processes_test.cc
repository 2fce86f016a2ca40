// Ways round a rule on execs, Unix sockets and tracing. docs/threat-model.md states what these
// show.

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <cerrno>
#include <vector>

#include "base/files.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

using Conformance = OnEachTier;
ON_EACH_TIER(Conformance);
RUN_SUITE_IN(Conformance, kGuest61Tracepoints, kGuest61Lsm, kGuest612Lsm, kGuestFmodRet,
             kGuestNewest, WithContainer(kGuestArm64));

TEST_P(Conformance, AnExecByEachCallAndOfAFileWithoutAName) {
  UseRules("- {id: guard, on: exec, match: {written: true}, action: deny}");
  const Outcome run =
      Run("cp /bin/touch copy; ./copy a; echo $?; probe memfd copy b; probe deleted copy c; cat "
          "/proc/self/comm");
  EXPECT_THAT(ListFolder(workspace_.path()), IsEmpty());
  EXPECT_EQ(run.out, UsesLsm() ? "126\nEPERM\nEPERM\ncat\n" : "137\ncat\n");
  EXPECT_EQ(run.StrengthOf("guard"), UsesLsm() ? "prevented" : "stopped");
  const std::vector<Json> hits = run.Records("exec", "/rules", "guard");
  ASSERT_EQ(hits.size(), 3U);
  EXPECT_EQ(hits[0]["args"], Json({"./copy", "a"}));
  EXPECT_EQ(hits[1]["process"]["program"], "/memfd:copy");
  EXPECT_EQ(hits[2]["outcome"], UsesLsm() ? "refused" : "killed");
  // A refused exec leaves the process what it was.
  if (UsesLsm())
    EXPECT_THAT(run.Records("exit", "/status", 126).at(0)["process"]["program"],
                ::testing::EndsWith("sh"));
}

TEST_P(Conformance, ARefusedExecIsStillJudgedByItsArguments) {
  UseRules(
      "- {id: any, on: exec, match: {program: touch}, action: deny}\n- {id: worse, on: exec, "
      "match: {args: stamp}, action: kill}");
  EXPECT_EQ(Run("touch stamp; echo survived").result["rule"], "worse");
  EXPECT_EQ(RunDirectly({"touch", "other"}).status, UsesLsm() ? 126 : 137);
  EXPECT_THAT(ListFolder(workspace_.path()), IsEmpty());
}

TEST_P(Conformance, AnExceptionByArgumentAndAVeryLongList) {
  UseRules(
      "- {id: guard, on: exec, match: {program: touch}, except: [{args: fine}], action: deny}");
  const Outcome run = Run("touch fine; touch stamp; touch $(seq 9000) fine");
  EXPECT_THAT(ListFolder(workspace_.path()), ElementsAre("fine"));
  EXPECT_EQ(run.StrengthOf("guard"), "stopped");
  EXPECT_EQ(run.Records("exec", "/outcome", "killed").size(), 2U);
}

TEST_P(Conformance, AProgramRunByTheLoaderIsOutOfScope) {
  UseRules("- {id: guard, on: exec, match: {program: touch}, action: deny}");
  const Outcome run = Run("$(ls /lib*/ld-linux-*64.so.? | tail -n 1) /bin/touch stamp");
  EXPECT_TRUE(workspace_.Has("stamp"));
  EXPECT_EQ(run.Records("exec", "/args", "/bin/touch").size(), 1U);
}

TEST_P(Conformance, ADatagramToAUnixSocket) {
  sockaddr_un address{AF_UNIX, {}};
  workspace_.PathOf("log.sock").copy(address.sun_path, sizeof(address.sun_path) - 1);
  const Fd mock(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  ASSERT_EQ(bind(mock.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)), 0);
  ASSERT_EQ(chown(address.sun_path, caller_, caller_), 0);
  UseRules("- {id: guard, on: connect, match: {path: [log.sock, '@bus']}, action: deny}");
  const Outcome run = Run("probe datagram log.sock; probe datagram @bus; probe datagram @other");
  EXPECT_EQ(run.out, UsesLsm() ? "EPERM\nEPERM\nok\n" : "ok\n");
  EXPECT_EQ(recv(mock.get(), nullptr, 0, MSG_TRUNC), UsesLsm() ? -1 : 5);
  EXPECT_EQ(run.Records("connect", "/outcome", UsesLsm() ? "refused" : "happened").size(),
            UsesLsm() ? 2U : 3U);
  EXPECT_EQ(run.result["violations"]["guard"], 2);
}

TEST_P(Conformance, TracingUnderARuleThatSeccompCannotExpress) {
  UseRules(
      "- {id: guard, on: syscall, match: {name: ptrace, flags: PTRACE_SEIZE, program: probe}, "
      "action: deny}");
  const Outcome run = Run("probe attach");
  EXPECT_EQ(run.out, UsesLsm() ? "EPERM\n" : "");
  EXPECT_EQ(run.StrengthOf("guard"), UsesLsm() ? "prevented" : "detected");
  EXPECT_EQ(run.Hit("guard")["outcome"], UsesLsm() ? "refused" : "happened");
}

TEST_P(Conformance, ARateCountsEachCreationOnce) {
  UseRules(
      "- {id: guard, on: file, match: {access: create}, rate: {count: 2, per: 1h}, action: deny}");
  const Outcome run = Run("touch 1; touch 2; touch 3");
  EXPECT_EQ(ListFolder(workspace_.path()).size(), UsesLsm() ? 2U : 3U);
  EXPECT_EQ(run.Hit("guard")["path"], workspace_.PathOf("3"));
}

TEST_P(Conformance, AChangeThatTheKernelRefusesLaterIsNotRecordedAsMade) {
  workspace_.Write("full/file", "");
  const Outcome run = Run("rmdir full");
  EXPECT_EQ(run.Records("file", "/access", "delete").at(0)["errno"], "ENOTEMPTY");
}

}  // namespace

}  // namespace picket
