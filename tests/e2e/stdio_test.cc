#include <pty.h>

#include <csignal>

#include "absl/strings/match.h"
#include "base/files.h"
#include "base/text.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {

namespace {

class Terminal : public OnEachTier {
 protected:
  std::unique_ptr<Process> StartInTerminal(const std::string& script) {
    int master = -1;
    int slave = -1;
    const winsize size{.ws_row = 30, .ws_col = 100};
    EXPECT_EQ(openpty(&master, &slave, nullptr, nullptr, &size), 0);
    master_ = Fd(master);
    fcntl(master, F_SETFL, O_NONBLOCK);
    return Start(script, {}, Fd(slave).get());
  }

  bool Shows(const std::string& text) {
    return Eventually([&] {
      std::array<char, 4096> buffer{};
      screen_.append(buffer.data(),
                     std::max<ssize_t>(0, read(master_.get(), buffer.data(), buffer.size())));
      return absl::StrContains(screen_, text);
    });
  }

  void Type(const std::string& keys) { EXPECT_TRUE(WriteAll(master_.get(), keys).ok()); }

  Fd master_;
  std::string screen_;
};
ON_EACH_LINUX_TIER(Terminal);

TEST_P(Terminal, TheSizeFollowsAndTheSettingsComeBack) {
  const auto run = StartInTerminal(
      "trap 'stty size; exit' WINCH; stty size < /dev/tty; while :; do sleep 0.05; done");
  ASSERT_TRUE(Shows("30 100\r\n")) << screen_;
  const winsize size{.ws_row = 41, .ws_col = 121};
  ioctl(master_.get(), TIOCSWINSZ, &size);
  ASSERT_TRUE(Shows("41 121\r\n")) << screen_;
  EXPECT_EQ(Finish(*run).result["reason"], "exited");
  termios settings{};
  tcgetattr(master_.get(), &settings);
  EXPECT_NE(settings.c_lflag & ICANON, 0U);
}
RUN_TEST_IN(Terminal, TheSizeFollowsAndTheSettingsComeBack, kMicrovmSlow);

TEST_P(Terminal, CtrlCReachesOnlyTheForegroundJob) {
  workspace_.Write("job",
                   "trap 'echo trapped; exit' INT; echo waiting; while :; do sleep 0.05; done");
  const auto run = StartInTerminal(
      "set -m; sleep 600 & sh job; read line; kill -0 $! && echo \"$line alive\"; exit 7");
  ASSERT_TRUE(Shows("waiting")) << screen_;
  Type("\x03");
  ASSERT_TRUE(Shows("trapped")) << screen_;
  Type("background\r");
  EXPECT_TRUE(Shows("background alive")) << screen_;
  EXPECT_EQ(Finish(*run).status, 7);
}

TEST_P(Terminal, ClosingItEndsEvenAWorkloadThatIgnoresHangUps) {
  const auto run = StartInTerminal("trap '' HUP; echo waiting; sleep 600");
  ASSERT_TRUE(Shows("waiting"));
  master_.Close();
  const Outcome ended = Finish(*run);
  EXPECT_EQ(ended.status, 128 + SIGHUP);
  EXPECT_EQ(ended.Records("end", "/reason", "operator").size(), 1U);
}

using Pipes = OnEachTier;
ON_EACH_LINUX_TIER(Pipes);

TEST_P(Pipes, BytesPassUnchangedAndCanBeReachedByName) {
  std::string bytes;
  for (int i = 0; i < 300'000; ++i) bytes += static_cast<char>(i * 7);
  workspace_.Write("bytes", bytes);
  const std::string picket = CommandLine(RunCommand(
      {"sh", "-c", "test -t 0 || cat /dev/stdin > /dev/stdout; echo aside > /dev/stderr"}));
  for (const std::string& shell : {"cat bytes | " + picket + " | cat", picket + " < bytes"}) {
    const Outcome run = Execute({"sh", "-c", shell});
    EXPECT_TRUE(run.out == bytes) << shell;
    EXPECT_EQ(run.err, "aside\n");
  }
}

TEST_P(Pipes, InputThatTheWorkloadLeavesStaysForTheNextReader) {
  workspace_.Write("lines", "one\ntwo\n");
  EXPECT_EQ(Execute({"sh", "-c",
                     "{ " + CommandLine(RunCommand({"sh", "-c", "read a; echo got $a"})) +
                         "; cat; } < lines"})
                .out,
            "got one\ntwo\n");
}
RUN_TEST_IN(Pipes, InputThatTheWorkloadLeavesStaysForTheNextReader, kMicrovmSlow);

TEST_P(Pipes, LoggersFinishButServersAreEnded) {
  workspace_.Write(
      "job",
      "sleep 600 & exec > >(while read -r a; do sleep 0.02; echo $a; done | tee log); seq 20");
  const Outcome run = RunDirectly({"bash", "job"});
  EXPECT_THAT(run.out, ::testing::EndsWith("19\n20\n"));
  EXPECT_EQ(workspace_.Read("log"), run.out);
  EXPECT_THAT(run.err, HasSubstr("ended 1 process that the command had left running"));
}
RUN_TEST_IN(Pipes, LoggersFinishButServersAreEnded, kMicrovmSlow);

TEST_P(Pipes, ALoggerThatClosesItsInputFirstStillFinishes) {
  workspace_.Write("job",
                   "exec > >(read -r a; sleep 0.8; exec <&-; sleep 0.2; echo $a); echo last");
  EXPECT_EQ(RunDirectly({"bash", "job"}).out, "last\n");
}

TEST_P(Pipes, OutputThatCannotBeStoredIsReported) {
  const Outcome run =
      Execute({"sh", "-c", CommandLine(RunCommand({"echo", "x"})) + " > /dev/full"});
  EXPECT_THAT(run.err, HasSubstr("No space left"));
  EXPECT_EQ(run.status, 125);
}

TEST_P(Pipes, OutputToAClosedStdoutIsReported) {
  const Outcome run = Execute({"sh", "-c", CommandLine(RunCommand({"echo", "x"})) + " >&-"});
  EXPECT_THAT(run.err, HasSubstr("cannot pass on the workload's output"));
  EXPECT_EQ(run.status, 125);
}

TEST_P(Pipes, AStalledReaderDoesNotOutlastTheTimeLimit) {
  EXPECT_EQ(Execute({"sh", "-c",
                     "mkfifo stalled; exec 5<> stalled; " +
                         CommandLine(RunCommand({"yes"}, {"--timeout", "1s"})) + " > stalled"})
                .status,
            124);
}

TEST_P(Pipes, TheStatusIsTheWorkloadsOwn) {
  workspace_.Write("plain", "text");
  EXPECT_EQ(Run("exit 42").status, 42);
  EXPECT_EQ(Run("kill -USR1 $$").status, 128 + SIGUSR1);
  EXPECT_EQ(RunDirectly({"./plain"}).status, 126);
  const Outcome missing = RunDirectly({"no-such-program"});
  EXPECT_EQ(missing.status, 127);
  EXPECT_EQ(missing.err, "picket: \"no-such-program\" was not found\n");
  EXPECT_EQ(RunDirectly({"printf", "%s|", "[a,b]", "", "--", "--help"}).out, "[a,b]||--|--help|");
}

}  // namespace

}  // namespace picket
