// `picket create` and `picket exec`.
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>

#include <csignal>
#include <filesystem>

#include "base/child.h"
#include "tests/e2e/caller_account.h"
#include "tests/e2e/detached_fixture.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/tmux.h"

namespace picket {
namespace {

using Execs = DetachedOnEachTier;
ON_EACH_LINUX_TIER(Execs);

TEST_P(Execs, EachHasItsOwnStdioFolderVariablesAndStatus) {
  workspace_.Write("sub/file", "");
  ASSERT_TRUE(Create({"--env", "SHARED=1"}));
  const Outcome first = Exec("echo $SHARED $OWN $PWD; ls; id -u; echo bad >&2; exit 3",
                             {"--cwd", "sub", "--env", "OWN=2"});
  EXPECT_EQ(first.out, absl::StrCat("1 2 ", workspace_.PathOf("sub"), "\nfile\n", kCallerId, "\n"));
  EXPECT_EQ(first.err, "bad\n");
  EXPECT_EQ(first.status, 3);
  EXPECT_EQ(Exec("echo $SHARED $OWN; kill -TERM $$").status, 128 + SIGTERM);
  EXPECT_EQ(Shell("head -c 3000000 /dev/urandom >in; picket exec $ID -- cat <in | cmp - in").status,
            0);
  EXPECT_EQ(Picket({"exec", id_, "--", "no-such-program"}).status, 127);
  EXPECT_THAT(Exec("true", {"--cwd", "absent"}).err, HasSubstr("cannot enter"));

  const Outcome run = End();
  const std::vector<Json> ended = run.Records("command", "/state", "ended");
  ASSERT_EQ(ended.size(), 5U);
  EXPECT_EQ(ended[0]["by"], kCallerName);
  EXPECT_EQ(ended[0]["status"], 3);
  EXPECT_EQ(Picket({"verify", TextOf(run.result, "trail")}).status, 0);
}
RUN_TEST_IN(Execs, EachHasItsOwnStdioFolderVariablesAndStatus, kMicrovmSlow, kGuest612LsmSlow);

TEST_P(Execs, SeveralRunAtOnceAndShareFilesAndTheNetwork) {
  ASSERT_TRUE(Create());
  const auto server = StartExec("echo shared >/tmp/note; exec client serve 127.0.0.1 3000");
  ASSERT_TRUE(server->Prints("listening"));
  EXPECT_EQ(Exec("cat /tmp/note; curl -s 127.0.0.1:3000").out, "shared\nfrom inside\n");
  kill(server->pid(), SIGTERM);
  EXPECT_EQ(server->Wait().status, 128 + SIGTERM);
  EXPECT_EQ(
      Shell("for i in $(seq 20); do picket exec $ID -- echo $i & done | sort -un | wc -l").out,
      "20\n");
}

TEST_P(Execs, AreJudgedFromTheirFirstInstructionAndShareMarks) {
  UseRules(R"(- {id: no, on: exec, match: {program: touch}, action: deny, reason: Leave it}
- {id: seen, on: exec, match: {program: id}, mark: tainted}
- {id: late, on: exec, match: {program: mkdir, marked: tainted}, action: kill, reason: Too late})");
  ASSERT_TRUE(Create());
  const Outcome denied = Picket({"exec", id_, "--", "touch", "made"});
  EXPECT_NE(denied.status, 0);
  EXPECT_THAT(denied.err, HasSubstr("Leave it"));
  if (tier_ != "gvisor") EXPECT_FALSE(workspace_.Has("made"));
  EXPECT_EQ(Exec("mkdir early && id -u").status, 0);
  const auto bystander = StartExec("echo up; sleep 100");
  ASSERT_TRUE(bystander->Prints("up"));
  EXPECT_EQ(Exec("mkdir late; sleep 100").status, 137);
  const Outcome ended = bystander->Wait();
  EXPECT_EQ(ended.status, 137);
  EXPECT_THAT(ended.err, HasSubstr("Too late"));
  EXPECT_EQ(AwaitEnd().result["rule"], "late");
}
RUN_TEST_IN(Execs, AreJudgedFromTheirFirstInstructionAndShareMarks, kMicrovmTier, kGuest612Lsm);

TEST_P(Execs, ATimeLimitEndsOneCommandWithItsChildren) {
  ASSERT_TRUE(Create());
  const auto other = StartExec("echo up; " + Await("go"));
  ASSERT_TRUE(other->Prints("up"));
  const Outcome late = Exec("sleep 100 & echo $! >child; echo begun; wait", {"--timeout", "2s"});
  EXPECT_EQ(late.status, 124);
  EXPECT_EQ(late.out, "begun\n");
  EXPECT_TRUE(Eventually([this] { return Exec("kill -0 $(cat child)").status == 1; }));
  Exec(": >go");
  EXPECT_EQ(other->Wait().status, 0);
}

TEST_P(Execs, AServerLeftInTheBackgroundGoesOnAndItsOutputIsKept) {
  ASSERT_TRUE(Create());
  EXPECT_EQ(Exec("(" + Await("go") + "echo later; : >done) & echo now").out, "now\n");
  EXPECT_EQ(Exec(": >go; " + Await("done")).status, 0);
  const std::string id = id_;
  End();
  EXPECT_THAT(Picket({"attach", id}).out, HasSubstr("later\n"));
}

TEST_P(Execs, AClientThatVanishesEndsItsCommandAndLosesNoOutput) {
  ASSERT_TRUE(Create());
  auto client = StartExec("trap 'echo hung up; : >told' HUP; echo up; while :; do sleep 0.1; done");
  ASSERT_TRUE(client->Prints("up"));
  client.reset();
  const std::string id = id_;
  EXPECT_TRUE(Eventually(
      [&] { return absl::StrContains(Picket({"log", id, "--json"}).out, "abandoned"); }));
  EXPECT_TRUE(workspace_.Has("told"));
  End();
  EXPECT_THAT(Picket({"attach", id}).out, HasSubstr("hung up\n"));
}

TEST_P(Execs, AReaderThatStallsHoldsUpNoOtherAndLosesNothing) {
  ASSERT_TRUE(Create());
  const auto stalled =
      StartAsCaller({"bash", "-c",
                     Preamble() + "picket exec $ID -- sh -c ': >begun; seq 2000000' | { " +
                         Await("go") + "cmp - <(seq 2000000); }"});
  EXPECT_EQ(Exec(Await("begun") + "echo free").out, "free\n");
  workspace_.Write("go", "");
  EXPECT_EQ(stalled->Wait().status, 0);
  // gVisor gives the error without the signal.
  EXPECT_EQ(Shell("picket exec $ID -- yes | head -n 1; echo ${PIPESTATUS[0]}").out,
            tier_ == "gvisor" ? "y\n1\n" : "y\n141\n");
}

TEST_P(Execs, EachGetsATerminalOfItsOwn) {
  SKIP_UNLESS(FindSystemProgram("tmux"), "needs tmux");
  ASSERT_TRUE(Create());
  const auto terminal = OpenTerminal();
  terminal->Enter(Preamble() +
                  "picket exec --env PS1='inner$ ' $ID -- bash --norc; echo status $?");
  ASSERT_TRUE(terminal->Shows("\ninner$"));
  // One job prints and sleeps, so that the interrupt cannot fall between two.
  terminal->Enter("sh -c 'stty size; exec sleep 100'");
  ASSERT_TRUE(terminal->Shows("50 200"));
  terminal->Press("C-c");
  terminal->Enter("exit 7");
  EXPECT_TRUE(terminal->Shows("status 7"));
}
RUN_TEST_IN(Execs, EachGetsATerminalOfItsOwn, kMicrovmSlow);

TEST_F(Detached, ExecSaysWhyASandboxTakesNoCommand) {
  const Outcome unknown = Picket({"exec", "nobody", "--", "true"});
  EXPECT_EQ(unknown.status, 125);
  EXPECT_THAT(unknown.err, HasSubstr("no sandbox named \"nobody\" is running"));

  UseRules("- {id: look, on: exec, match: {program: touch}, action: freeze}");
  ASSERT_TRUE(Create());
  const auto frozen = StartExec("touch a; echo thawed");
  ASSERT_TRUE(frozen->Says("frozen"));
  EXPECT_THAT(Exec("echo ran").err, HasSubstr("is frozen"));
  EXPECT_EQ(Picket({"resume", id_}).status, 0);
  EXPECT_EQ(frozen->Wait().out, "thawed\n");

  const std::string id = id_;
  End();
  EXPECT_THAT(Picket({"exec", id, "--", "true"}).err, HasSubstr("has ended"));
}

TEST_F(Detached, ASuspendedRunSaysSoAndRunsNothing) {
  SKIP_UNLESS(FindSystemProgram("tmux"), "needs tmux");
  const auto running = Start("echo up; " + Await("go"), {"--name", "paused"});
  ASSERT_TRUE(running->Prints("up"));
  const auto terminal = OpenTerminal();
  terminal->Enter(Preamble() + "picket watch paused");
  ASSERT_TRUE(terminal->Shows("PROCESSES"));
  kill(Supervisor(), SIGSTOP);
  EXPECT_THAT(Picket({"exec", "paused", "--", "touch", "a"}).err, HasSubstr("is suspended"));
  EXPECT_TRUE(terminal->Shows("is suspended"));
  kill(Supervisor(), SIGCONT);
  workspace_.Write("go", "");
  EXPECT_THAT(Finish(*running).Records("command"), IsEmpty());
  EXPECT_TRUE(terminal->Shows("end with status 0"));
}

TEST_F(Detached, OnlyTheOwnerAndRootCanUseIt) {
  ASSERT_TRUE(Create());
  for (const Words& words :
       {Words{"exec", id_, "--", "touch", "a"}, Words{"attach", id_}, Words{"watch", "--json", id_},
        Words{"cp", id_ + ":ca.crt", "/tmp"}, Words{"deny", id_, "ok.test"}}) {
    Words command = {"setpriv", "--reuid=4322", "--regid=4322", "--clear-groups", PICKET_PROGRAM};
    command.insert(command.end(), words.begin(), words.end());
    EXPECT_THAT(Execute(command).err, HasSubstr("is another user's")) << words[0];
  }
  EXPECT_EQ(Execute({"env", "-u", "SUDO_UID", PICKET_PROGRAM, "exec", id_, "--", "id", "-u"}).out,
            absl::StrCat(kCallerId, "\n"));
  EXPECT_EQ(End().Records("command", "/by", "root").size(), 2U);
}

TEST_F(Detached, AWorkloadCannotReachItsOwnSocket) {
  flags_.clear();
  UseOwnState();
  ASSERT_TRUE(Create({"--name", "own", "--mount", files_.path()}));
  const std::string socket = state_ + "/running/.own.sock";
  ASSERT_TRUE(std::filesystem::is_socket(socket));
  EXPECT_THAT(Exec("probe unix " + socket, {"--quiet"}).out, ::testing::StartsWith("E"));
}

TEST_F(Detached, ACommandSeesTheGitSettingsThatTheUserMadeWhileItIdled) {
  Host("git init -q");
  ASSERT_TRUE(Create());
  EXPECT_EQ(Exec("git config user.name").out, "");
  // Longer than the supervisor goes on looking.
  absl::SleepFor(absl::Seconds(1));
  Host("git config user.name Mine");
  EXPECT_EQ(Exec("git config user.name").out, "Mine\n");
}

TEST_F(Detached, CommandsShareTheSandboxsLimits) {
  flags_.clear();
  ASSERT_TRUE(Create({"--pids", "12"}));
  const auto other = StartExec("for i in 1 2 3 4 5 6; do sleep 100 & done; echo up; wait");
  ASSERT_TRUE(other->Prints("up"));
  // The shell with its six children, and the probe, take eight.
  EXPECT_EQ(Exec("exec probe fork 30").out, "4\nok\n");
}

TEST_F(Detached, ARunInTheForegroundTakesCommandsUntilItEnds) {
  const auto running = Start("echo up; " + Await("go"), {"--name", "front"});
  ASSERT_TRUE(running->Prints("up"));
  EXPECT_THAT(Picket({"attach", "front"}).err, HasSubstr("runs in the foreground"));
  const Outcome beside = Picket({"exec", "front", "--", "sh", "-c", "echo hi; : >go; sleep 100"});
  EXPECT_EQ(beside.out, "hi\n");
  EXPECT_THAT(beside.err, HasSubstr("the sandbox ended with its main command"));
  EXPECT_EQ(Finish(*running).status, 0);
}

TEST_F(Detached, FailOnViolationTurnsOnlySuccessInto123) {
  const Words flag = {"--fail-on-violation"};
  EXPECT_EQ(Run("true", flag).status, 0);
  EXPECT_EQ(Run("curl -s no.test; exit 3", flag).status, 3);
  EXPECT_EQ(Run("curl -s no.test; true").status, 0);
  const Outcome broke = Run("curl -s no.test; true", flag);
  EXPECT_EQ(broke.status, 123);
  EXPECT_EQ(broke.result["status"], 123);

  UsePolicy("sandbox: {fail_on_violation: true}");
  ASSERT_TRUE(Create());
  EXPECT_EQ(Exec("curl -s no.test; true").status, 123);
  EXPECT_EQ(Exec("true").status, 0);
}

TEST_F(Detached, TheManualsRecipeForCiKeepsTheEvidence) {
  SKIP_UNLESS(FindSystemProgram("make") && FindSystemProgram("sudo"), "needs make and sudo");
  const Words blocks = absl::StrSplit(Must(ReadFile(TESTS_FOLDER "/../docs/ci.md")), "```");
  workspace_.Write("recipe", blocks.at(1).substr(sizeof("sh")));
  workspace_.Write("ci.yaml", "rules: [{id: no, on: exec, match: {program: id}, action: deny}]");
  workspace_.Write("Makefile", "test: ; -id");
  const Outcome job = Shell("EVIDENCE=~/evidence sh -e recipe");
  EXPECT_EQ(job.status, 123) << job.err;
  EXPECT_THAT(files_.Read("home/evidence/report.html"), HasSubstr("</html>"));
  EXPECT_EQ(Shell("cd ~/evidence; picket verify --key node.pub trail.jsonl").status, 0);
}

}  // namespace

}  // namespace picket
