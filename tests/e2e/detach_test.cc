// `picket run --detach` and `picket attach`, and what ends a sandbox that nobody is at.
#include <csignal>
#include <filesystem>

#include "base/child.h"
#include "base/text.h"
#include "tests/e2e/detached_fixture.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/tmux.h"

namespace picket {
namespace {

using Attach = DetachedOnEachTier;
ON_EACH_LINUX_TIER(Attach);

TEST_P(Attach, RestoresAFullScreenProgramAndLeavesItRunning) {
  SKIP_UNLESS(FindSystemProgram("tmux"), "needs tmux");
  workspace_.Write("screen.py", R"(import os, signal, tty
def draw(text): os.write(1, text.encode())
tty.setraw(0)
signal.signal(signal.SIGWINCH, lambda *_: draw("\033[7;1Hsize %d %d" % os.get_terminal_size()))
draw("\033[?1049h\033[?25l\033[?1002h\033[5;10Hdrawn")
open("ready", "w").close()
while (key := os.read(0, 1).decode()) != "q": draw("\033[9;1Hkey " + key)
exit(5))");
  ASSERT_TRUE(Create({}, "python3 screen.py"));
  ASSERT_TRUE(Eventually([this] { return workspace_.Has("ready"); }));
  constexpr const char* kModes = "#{alternate_on} #{cursor_flag} #{mouse_any_flag}";
  const auto terminal = OpenTerminal();
  terminal->Enter(Preamble() + "picket attach $ID");
  ASSERT_TRUE(terminal->Shows("         drawn"));
  EXPECT_TRUE(terminal->Shows("size 200 50"));
  terminal->Press("x");
  ASSERT_TRUE(terminal->Shows("key x"));
  EXPECT_EQ(terminal->State(kModes), "1 0 1\n");
  terminal->Press("C-]");
  ASSERT_TRUE(terminal->Shows("detached; to come back"));
  EXPECT_EQ(terminal->State(kModes), "0 1 0\n");

  terminal->Enter("picket attach $ID; echo status $?");
  ASSERT_TRUE(terminal->Shows("key x"));
  terminal->Press("q");
  EXPECT_TRUE(terminal->Shows("status 5"));
  EXPECT_EQ(AwaitEnd().result["status"], 5);
}
RUN_TEST_IN(Attach, RestoresAFullScreenProgramAndLeavesItRunning, kMicrovmSlow);

TEST_P(Attach, IntoAPipeGivesAllTheOutputAndTheStatusAlsoAfterTheEnd) {
  ASSERT_TRUE(Create({"--quiet"}, "seq 200000; " + Await("go") + "echo last; exit 4"));
  const std::string id = id_;
  const auto early = StartAsCaller({PICKET_PROGRAM, "attach", id});
  ASSERT_TRUE(early->Prints("200000"));
  Exec(": >go");
  const Outcome followed = early->Wait();
  AwaitEnd();
  const Outcome late = Picket({"attach", id});
  EXPECT_TRUE(followed.out == Host("seq 200000; echo last"));
  EXPECT_TRUE(late.out == followed.out);
  EXPECT_EQ(followed.status, 4);
  EXPECT_EQ(late.status, 4);
}

TEST_F(Detached, OutputPastTheLimitIsCountedWhereItWas) {
  ASSERT_TRUE(Create({"--quiet"}, "head -c 20000000 /dev/zero | tr '\\0' x; echo last"));
  const std::string id = id_;
  AwaitEnd();
  const std::string kept = Picket({"attach", id}).out;
  EXPECT_THAT(kept.substr(0, 100), HasSubstr("bytes of output are no longer kept"));
  EXPECT_TRUE(kept.ends_with("xlast\n"));
  EXPECT_GE(kept.size(), 16U << 20);
}

TEST_F(Detached, ItOutlivesItsTerminal) {
  SKIP_UNLESS(FindSystemProgram("tmux") && FindSystemProgram("sudo"), "needs tmux and sudo");
  files_.Write("home/run", CommandLine(RunCommand({"sh", "-c", Await("go") + "echo still here"},
                                                  {"--detach", "--name", "left"})));
  auto terminal = OpenTerminal();
  terminal->Enter("sh ~/run; echo status $?");
  ASSERT_TRUE(terminal->Shows("left\nstatus 0"));
  terminal.reset();
  id_ = "left";
  EXPECT_EQ(Exec("echo yes").out, "yes\n");
  workspace_.Write("go", "");
  EXPECT_EQ(AwaitEnd().result["status"], 0);
  EXPECT_THAT(Picket({"attach", "left"}).out, HasSubstr("still here\n"));
}

TEST_F(Detached, AFailureToStartIsReportedAtOnce) {
  const Outcome failed = Picket({"run", "--detach", "--tier", "process", "--", "no-such-program"});
  EXPECT_EQ(failed.status, 127);
  EXPECT_EQ(failed.out, "");
  EXPECT_THAT(failed.err, HasSubstr("no-such-program"));
  EXPECT_THAT(Picket({"create", "--tier", "wasm"}).err, HasSubstr("wasm"));
  EXPECT_THAT(Run("true", {"--idle", "1m"}).err, HasSubstr("--idle needs --detach"));
}

TEST_F(Detached, ItIsStillGuardedAfterTheAgentIsReplaced) {
  UseOwnState();
  UseRules("- {id: no, on: exec, match: {program: touch}, action: deny}");
  ASSERT_TRUE(Create());
  const auto command = StartExec("echo up; " + Await("go") + "touch a; echo done");
  ASSERT_TRUE(command->Prints("up"));
  const pid_t first = AgentPid();
  kill(first, SIGTERM);
  ASSERT_TRUE(Eventually([&] { return AgentPid() != first && Exec("true").status == 0; }));
  workspace_.Write("go", "");
  EXPECT_EQ(command->Wait().out, "up\ndone\n");
  EXPECT_NE(Exec("touch b").status, 0);
  EXPECT_FALSE(workspace_.Has("a") || workspace_.Has("b"));
  const Outcome run = End();
  EXPECT_EQ(run.result["violations"], Json({{"no", 2}}));
  ExpectWholeChain(TextOf(run.result, "trail"));
}

TEST_F(Detached, ItDiesWithItsSupervisor) {
  UseOwnState();
  ASSERT_TRUE(Create());
  const std::string cgroup = CgroupsOf(id_)[0];
  const auto command = StartExec("echo up; sleep 100");
  ASSERT_TRUE(command->Prints("up"));
  kill(Supervisor(), SIGKILL);
  EXPECT_THAT(command->Wait().err, HasSubstr("has ended"));
  EXPECT_TRUE(Eventually([&cgroup] { return !std::filesystem::exists(cgroup); }));
  EXPECT_THAT(Exec("true").err, HasSubstr("has ended"));
  EXPECT_THAT(ListFolder(state_ + "/running"), Not(::testing::Contains("." + id_ + ".sock")));
  id_.clear();
}

TEST_F(Detached, ItEndsWhenIdleButNotWhileACommandRuns) {
  ASSERT_TRUE(Create({"--idle", "2s"}));
  EXPECT_EQ(Exec("sleep 4; echo slept").out, "slept\n");
  const Outcome run = AwaitEnd();
  EXPECT_EQ(run.result["limit"], "idle");
  EXPECT_EQ(run.result["status"], 124);
}

TEST_F(Detached, ItEndsWithItsOwner) {
  auto owner = StartAsCaller({"sleep", "100"});
  ASSERT_TRUE(Create({"--owner", absl::StrCat(owner->pid())}));
  EXPECT_EQ(Exec("true").status, 0);
  const pid_t gone = owner->pid();
  owner.reset();
  EXPECT_EQ(AwaitEnd().result["status"], 137);
  EXPECT_THAT(Run("true", {"--owner", absl::StrCat(gone)}).err, HasSubstr("--owner"));
}

}  // namespace

}  // namespace picket
