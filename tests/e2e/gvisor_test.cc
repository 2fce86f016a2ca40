// What is particular to a workload that the host's sensor cannot see.
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <csignal>

#include "absl/time/clock.h"
#include "base/child.h"
#include "base/files.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

class Gvisor : public Networked {
 protected:
  void SetUp() override {
    Networked::SetUp();
    UseTier("gvisor");
  }

  Fd TraceStream() const {
    const Fd process = Must(OpenPidFd(Supervisor()));
    for (int fd = 0; fd < 256; ++fd) {
      Fd copy(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), fd, 0)));
      sockaddr_un address{};
      socklen_t size = sizeof(address);
      getsockname(copy.get(), reinterpret_cast<sockaddr*>(&address), &size);
      if (absl::string_view(address.sun_path + 1) == "picket-trace") return copy;
    }
    return {};
  }
};

TEST_F(Gvisor, TheWorkloadHasItsOwnKernelAndTheTrailSaysSo) {
  const Outcome run = Run("dmesg | head -1; id -u; grep CapEff /proc/self/status; kill -9 1");
  EXPECT_THAT(run.out, ::testing::EndsWith("gVisor...\n4321\nCapEff:\t0000000000000000\n"));
  EXPECT_THAT(run.err, HasSubstr("not permitted"));
  EXPECT_EQ(run.trail.at(0)["sensor"], "gvisor");
  EXPECT_EQ(run.trail.at(0)["runtime"]["network"], "host");
}

TEST_F(Gvisor, TheHostsFilesAreHiddenOrReadOnly) {
  const std::string secret = files_.Write("secret", "hunter2");
  const std::string shown = files_.Write("shown/file", "r\n", 0666);
  const Outcome run = Run(absl::StrCat("cat ", secret, "; echo w >>", shown, "; cat ", shown),
                          {"--mount", ParentOf(shown)});
  EXPECT_EQ(run.out, "r\n");
  EXPECT_THAT(run.err, HasSubstr("Read-only file system"));
  EXPECT_EQ(run.result["violations"], Json::object());
}

TEST_F(Gvisor, ADenialKillsItsProcessAndAFreezeHoldsTheRest) {
  UseRules(R"(- {id: no, on: exec, match: {program: sleep, args: "100"}, action: deny}
- {id: look, on: exec, match: {program: sleep, args: "200"}, action: freeze})");
  const auto picket = Start("sleep 100; echo $?; sleep 200; echo $?", {"--name", "held"});
  ASSERT_TRUE(picket->Says("frozen by rule look"));
  EXPECT_TRUE(Eventually([this] { return Picket({"resume", "held"}).status == 0; }));
  EXPECT_EQ(Finish(*picket).out, "137\n137\n");
}

TEST_F(Gvisor, RulesHoldAndTheTrailGoesOnWhenTheAgentDies) {
  UseOwnState();
  UseRules("- {id: stop, on: exec, match: {program: date}, action: kill}");
  const auto picket = Start("echo up; " + Await("go") + "date; sleep 100");
  ASSERT_TRUE(picket->Prints("up"));
  kill(AgentPid(), SIGKILL);
  workspace_.Write("go", "");
  const Outcome run = Finish(*picket);
  EXPECT_EQ(run.result["rule"], "stop");
  EXPECT_EQ(run.Hit("stop")["verdict"], "kill");
  ExpectWholeChain(TextOf(run.result, "trail"));
}

TEST_F(Gvisor, MountsPreventWhatTheyCanAndTheRestIsCalledDetected) {
  workspace_.Write("secret/key", "hunter2");
  workspace_.Write("a.pem", "");
  UseRules(R"(- {id: fenced, on: file, match: {path: "${workspace}/secret/**"}, action: deny}
- {id: seen, on: file, match: {path: "**/*.pem", access: read}, action: kill})");
  const Outcome run = Run("ln -s secret alias; cat alias/key; cat a.pem; sleep 100");
  EXPECT_EQ(run.out, "");
  EXPECT_EQ(run.StrengthOf("fenced"), "prevented");
  EXPECT_EQ(run.StrengthOf("seen"), "detected");
  EXPECT_EQ(run.result["rule"], "seen");
  EXPECT_EQ(run.Hit("seen")["resolved"], false);
}

TEST_F(Gvisor, ARuleThatItCannotSeeStopsTheStart) {
  UseRules("- {id: keep, on: file, match: {path: '**/*.db', access: delete}, action: deny}");
  const Outcome run = Run("touch ran");
  EXPECT_EQ(run.status, 125);
  EXPECT_THAT(run.err, HasSubstr("unsupported"));
  EXPECT_FALSE(workspace_.Has("ran"));
}

TEST_F(Gvisor, LosingTheTraceStreamEndsTheSandbox) {
  const auto picket = Start("echo up; sleep 100; echo late");
  ASSERT_TRUE(picket->Prints("up"));
  ASSERT_EQ(shutdown(TraceStream().get(), SHUT_RDWR), 0);
  const Outcome run = Finish(*picket);
  EXPECT_EQ(run.status, 137);
  EXPECT_EQ(run.out, "up\n");
  EXPECT_THAT(run.err, HasSubstr("trace stream was lost"));
}

TEST_F(Gvisor, DroppedMessagesBecomeAGap) {
  const auto picket =
      Start("exec 3>opens; echo up; while [ ! -e done ]; do : </etc/passwd; echo >&3; done");
  ASSERT_TRUE(picket->Prints("up"));
  // Its watchdog would freeze the sandbox.
  const pid_t watchdog = HelperNamed("picket-watchdog");
  kill(watchdog, SIGSTOP);
  const Fd stream = TraceStream();
  kill(Supervisor(), SIGSTOP);
  // Until a whole open has gone by without adding to the stream.
  int queued = 0;
  size_t opens = 0;
  EXPECT_TRUE(Eventually(
      [&] {
        const size_t opens_now = workspace_.Read("opens").size();
        int queued_now = 0;
        ioctl(stream.get(), FIONREAD, &queued_now);
        if (std::exchange(queued, queued_now) != queued_now)
          opens = workspace_.Read("opens").size();
        return queued > 0 && opens_now >= opens + 2;
      },
      absl::Minutes(3)));
  kill(Supervisor(), SIGCONT);
  kill(watchdog, SIGCONT);
  workspace_.Write("done", "");
  const Outcome run = Finish(*picket);
  EXPECT_THAT(Json(run.Records("gap")).dump(), HasSubstr("gVisor dropped"));
  EXPECT_GT(run.result["lost"], 0);
}

TEST_F(Gvisor, AnOpenThatItCannotDescribeBecomesAGap) {
  EXPECT_EQ(Run(": >plain").result["lost"], 0);
  EXPECT_EQ(Run(": >$(printf '\\377')").result["lost"], 1);
}

// A process that joins the sandbox's cgroup stands in for a runtime that has been broken into.
TEST_F(Gvisor, ARuntimeThatStraysIsKilled) {
  const std::string secret = files_.Write("secret", "hunter2\n");
  for (const std::string& deed : Words{"exec /bin/true", "read line <" + secret}) {
    const auto picket = Start("echo up; sleep 100", {"--name", "strays"});
    ASSERT_TRUE(picket->Prints("up"));
    const Outcome stray = Execute({"sh", "-c",
                                   absl::StrCat("echo $$ >", CgroupsOf("strays").at(0),
                                                "/cgroup.procs; ", deed, "; echo $line")});
    EXPECT_EQ(stray.status, 137) << deed;
    EXPECT_EQ(stray.out, "");
    const Outcome run = Finish(*picket);
    EXPECT_EQ(run.result["rule"], "picket:runtime-escape");
    EXPECT_EQ(run.Hit("picket:runtime-escape")["sensor"], "host");
  }
}
RUN_TEST_IN(Gvisor, ARuntimeThatStraysIsKilled, kGuest612Lsm);

TEST_F(Gvisor, TheTrifectaTakesItsMarksFromWhatIsMounted) {
  UsePolicy("extends: picket:trifecta\negress: [ok.test]");
  const std::string script = "curl -4s ok.test/one; curl -4s ok.test/two";
  Run(script);
  EXPECT_THAT(Seen("http", "/path"), ElementsAre("/one", "/two"));
  workspace_.Write(".env", "KEY=1\n");
  const Outcome run = Run(script);
  EXPECT_THAT(TextOf(run.Records("mark").at(0), "why"), HasSubstr(".env is mounted"));
  EXPECT_EQ(std::ranges::count(Seen("http", "/path"), "/two"), 1);
}

}  // namespace
}  // namespace picket
