#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "base/child.h"
#include "base/files.h"
#include "control/cgroup_tree.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {

namespace {

using Responses = OnEachTier;
ON_EACH_SENSED_TIER(Responses);
RUN_SUITE_IN(Responses, kGuest61Tracepoints, kGuest612Lsm);
using Endings = OnEachTier;
ON_EACH_LINUX_TIER(Endings);
RUN_SUITE_IN(Endings, kGuest61Tracepoints, kGuest612Lsm);

TEST_P(Responses, KillEndsEveryProcessAndTheStrongerRuleActs) {
  workspace_.Write("secret", "hunter2");
  UseRules(
      "- {id: weak, on: file, match: {path: secret}}\n- {id: strong, on: file, match: {path: "
      "secret}, action: kill, reason: Keep out.}");
  const auto process = Start(
      "(setsid sleep 600 &); echo up; until test -e go; do sleep 0.05; done; cat secret; echo > "
      "after",
      {"--name", "doomed"});
  ASSERT_TRUE(process->Prints("up"));
  const Words cgroups = CgroupsOf("doomed");
  workspace_.Write("go", "");
  const Outcome run = Finish(*process);
  EXPECT_EQ(run.status, 137);
  EXPECT_EQ(run.out, "up\n");
  EXPECT_FALSE(workspace_.Has("after"));
  for (const std::string& cgroup : cgroups) EXPECT_FALSE(std::filesystem::exists(cgroup)) << cgroup;
  EXPECT_EQ(run.Hit("strong")["rules"], Json({"weak", "strong"}));
  EXPECT_EQ(run.result["rule"], "strong");
  EXPECT_THAT(run.err, HasSubstr("picket: killed the sandbox (rule strong): Keep out.\npicket: 2 "
                                 "violations (weak 1, strong 1)"));
}
RUN_TEST_IN(Responses, KillEndsEveryProcessAndTheStrongerRuleActs, kMicrovmTier);

TEST_P(Responses, AProcessInANestedCgroupIsStillWatchedAndKilled) {
  UseRules("- {id: stop, on: exec, match: {program: touch}, action: kill}");
  const auto process = Start(
      "mkdir /sys/fs/cgroup/own 2>/dev/null || echo up; until test -e go; do sleep 0.05; done; "
      "touch stamp",
      {"--name", "nested"});
  ASSERT_TRUE(process->Prints("up"));
  // The workload has no cgroup files, so the test does the nesting for it.
  const std::string outer = CgroupsOf("nested")[0];
  ASSERT_TRUE(MakeFolder(outer + "/inner", 0755).ok());
  std::istringstream members(Must(ReadFile(outer + "/cgroup.procs")));
  for (std::string pid; members >> pid;)
    WriteExisting(outer + "/inner/cgroup.procs", pid).IgnoreError();
  ASSERT_TRUE(IsPopulated(outer + "/inner"));
  workspace_.Write("go", "");
  EXPECT_EQ(Finish(*process).result["rule"], "stop");
  EXPECT_FALSE(workspace_.Has("stamp"));
  EXPECT_FALSE(std::filesystem::exists(outer));
}

TEST_P(Responses, FreezeDeniesAndHoldsEverythingUntilResumed) {
  UseRules(
      "- {id: look, on: exec, match: {program: touch}, action: freeze}\n- {id: dial, on: connect, "
      "match: {port: 9009}, action: freeze}");
  const auto process =
      Start("/bin/touch stamp; echo > first; probe tcp 127.0.0.1 9009; echo > second",
            {"--name", "held"});
  for (const auto& [rule, next] : {std::pair("look", "first"), {"dial", "second"}}) {
    ASSERT_TRUE(process->Says(absl::StrCat("frozen by rule ", rule)));
    EXPECT_TRUE(
        Eventually([this] { return absl::StrContains(Picket({"ps"}).out, "held  frozen"); }));
    EXPECT_EQ(ReadCounter(CgroupsOf("held")[0] + "/cgroup.events", "frozen"), 1);
    EXPECT_FALSE(workspace_.Has(next));
    EXPECT_EQ(Picket({"resume", "held"}).status, 0);
  }
  const Outcome run = Finish(*process);
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.out, "EPERM\n");
  EXPECT_FALSE(workspace_.Has("stamp"));
  EXPECT_TRUE(workspace_.Has("second"));
}
RUN_TEST_IN(Responses, FreezeDeniesAndHoldsEverythingUntilResumed, kMicrovmTier);

using NestedProcesses = EndToEnd;
RUN_SUITE_IN(NestedProcesses, kGuest612Lsm);

// Both children are process 1 of a namespace of their own.
TEST_F(NestedProcesses, AFreezeEndsOnlyTheProcessThatBrokeTheRule) {
  SKIP_UNLESS(FindSystemProgram("unshare"), "needs unshare");
  UsePolicy(
      "extends: [picket:browser]\n"
      "rules: [{id: look, on: exec, match: {program: touch, args: stamp}, action: freeze}]");
  const auto process = Start("unshare -Upf sh -c ': >ready; " + Await("go") + "echo bystander' & " +
                                 Await("ready") + "unshare -Upf touch stamp; wait",
                             {"--name", "nested"});
  ASSERT_TRUE(process->Says("frozen by rule look"));
  workspace_.Write("go", "");
  EXPECT_EQ(Picket({"resume", "nested"}).status, 0);
  EXPECT_EQ(Finish(*process).out, "bystander\n");
  EXPECT_FALSE(workspace_.Has("stamp"));
}

TEST_P(Responses, AnOperatorCanKillAFrozenSandbox) {
  UseRules("- {id: look, on: exec, match: {program: touch}, action: freeze}");
  const auto process = Start("exec touch stamp", {"--name", "held"});
  ASSERT_TRUE(process->Says("frozen"));
  EXPECT_EQ(Picket({"kill", "held"}).status, 0);
  EXPECT_THAT(Picket({"ps"}).out, Not(HasSubstr("held")));
  const Outcome run = Finish(*process);
  EXPECT_EQ(run.status, 137);
  EXPECT_EQ(run.result["reason"], "operator");
  EXPECT_FALSE(workspace_.Has("stamp"));
}

TEST_P(Endings, SigtermEndsTheRunWithAFinishedTrail) {
  const auto process = Start("trap 'echo tidied; exit 3' TERM; echo up; sleep 600 & wait");
  ASSERT_TRUE(process->Prints("up"));
  kill(process->pid(), SIGTERM);
  const Outcome run = Finish(*process);
  EXPECT_EQ(run.out, "up\ntidied\n");
  EXPECT_EQ(run.trail.back()["type"], "end");
  EXPECT_EQ(run.trail.back()["reason"], "operator");
}

TEST_P(Endings, KillingTheSupervisorLeavesNothingBehind) {
  const std::string mounts = Must(ReadFile("/proc/self/mountinfo"));
  const auto process = Start("(setsid sleep 600 &); echo up; sleep 600", {"--name", "orphan"});
  ASSERT_TRUE(process->Prints("up"));
  const Words cgroups = CgroupsOf("orphan");
  // With the agent stopped, only the sandbox's own tie to its supervisor can end it.
  kill(AgentPid(), SIGSTOP);
  kill(Supervisor(), SIGKILL);
  EXPECT_TRUE(Eventually([&cgroups] { return !IsPopulated(cgroups[0]); }));
  kill(AgentPid(), SIGCONT);
  EXPECT_TRUE(Eventually([this] {
    return absl::StrContains(Picket({"log", "orphan"}).out, "end with status 137 (supervisor)");
  }));
  for (const std::string& cgroup : cgroups) EXPECT_FALSE(std::filesystem::exists(cgroup)) << cgroup;
  EXPECT_THAT(ListFolder(workspace_.path()), IsEmpty());
  EXPECT_EQ(Must(ReadFile("/proc/self/mountinfo")), mounts);
}
RUN_TEST_IN(Endings, KillingTheSupervisorLeavesNothingBehind, kMicrovmTier);

using Modes = EndToEnd;
RUN_SUITE_IN(Modes, kGuest61Tracepoints, kGuest612Lsm);

TEST_F(Modes, AuditRecordsWhatAFilesRulesWouldDoAndLeavesTheRestEnforced) {
  UsePolicy(
      "mode: audit\nrules:\n- {id: trial, on: exec, match: {program: touch}, action: kill}\n- {id: "
      "call, on: syscall, match: {name: mkdir}, action: deny}\n- {id: firm, on: exec, match: "
      "{program: rm}, action: deny, mode: enforce}");
  const Outcome run = Run("touch stamp; mkdir made; rm stamp; true");
  EXPECT_TRUE(workspace_.Has("stamp") && workspace_.Has("made"));
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.Hit("trial")["verdict"], "kill");
  EXPECT_EQ(run.Hit("trial")["outcome"], "happened");
  EXPECT_THAT(run.err, HasSubstr("audit: would kill: exec touch stamp"));
}

TEST_F(Modes, AMarkChangesWhatLaterRulesDo) {
  workspace_.Write("customers", "");
  UseRules(
      "- {id: saw, on: file, match: {path: customers}, mark: private}\n- {id: closed, on: connect, "
      "match: {marked: private}, except: [{port: 443}], action: deny}");
  const Outcome run = Run(
      "probe tcp 127.0.0.1 8080; cat customers; probe tcp 127.0.0.1 8081; probe unix /run/absent",
      {"--quiet"});
  EXPECT_EQ(run.out, "arrived\nok\nEPERM\nENOENT\n");
  EXPECT_EQ(run.err, "");
  EXPECT_EQ(run.Hit("saw")["verdict"], "allow");
  EXPECT_EQ(run.Hit("closed")["marks"], Json::array({"private"}));
  EXPECT_EQ(run.Records("mark", "/mark", "private").size(), 1U);
  EXPECT_EQ(run.result["violations"], Json({{"closed", 1}}));
}

TEST_F(Modes, ARateFiresOnlyPastItsCount) {
  UseRules(
      "- {id: storm, on: exec, match: {program: touch}, rate: {count: 3, per: 1h}, action: deny}");
  Run("for i in 1 2 3 4 5; do touch $i; done");
  EXPECT_THAT(ListFolder(workspace_.path()), ElementsAre("1", "2", "3"));
}

}  // namespace

}  // namespace picket
