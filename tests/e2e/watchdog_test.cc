// Limits hold while `picket run` is stopped, and protected files stay so when the host saves them.

#include <absl/strings/str_cat.h>

#include <csignal>

#include "base/files.h"
#include "control/cgroup_tree.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class StoppedSupervisor : public OnEachTier {
 protected:
  // The workload does `work` for ever, from the moment that its supervisor is stopped.
  Outcome RunStopped(const std::string& work, const Words& flags) {
    flags_ = {"--name", "stopped"};
    const auto process = Start("echo up; " + Await("go") + "while :; do " + work + "; done", flags);
    EXPECT_TRUE(process->Prints("up"));
    const std::string cgroup = CgroupsOf("stopped")[0];
    const pid_t supervisor = Supervisor();
    kill(supervisor, SIGSTOP);
    workspace_.Write("go", "");
    // Another kernel's workload is frozen, since nothing would judge it.
    const bool has_runtime = tier_ == "gvisor" || tier_ == "microvm";
    EXPECT_TRUE(Eventually([&] {
      return !IsPopulated(cgroup) ||
             (has_runtime && ReadCounter(cgroup + "/cgroup.events", "frozen") == 1);
    }));
    kill(supervisor, SIGCONT);
    return Finish(*process);
  }
};
ON_EACH_LINUX_TIER(StoppedSupervisor);

TEST_P(StoppedSupervisor, TheTimeLimitHolds) {
  EXPECT_EQ(RunStopped("sleep 0.1", {"--timeout", "3s"}).status, 124);
}
RUN_TEST_IN(StoppedSupervisor, TheTimeLimitHolds, kMicrovmTier);

TEST_P(StoppedSupervisor, TheCpuLimitHolds) {
  EXPECT_EQ(RunStopped(":", {"--cpu-time", "2s"}).result["limit"], "cpu_time");
}

TEST_P(StoppedSupervisor, TheDiskLimitHolds) {
  const Outcome run =
      RunStopped("i=$((i + 1)); [ $i -gt 100 ] || head -c 1M /dev/zero >fill-$i; sleep 0.02",
                 {"--disk", "4m"});
  EXPECT_EQ(run.result["limit"], "disk");
  EXPECT_FALSE(workspace_.Has("fill-100"));
}

using WatchdogProcess = EndToEnd;
RUN_SUITE_IN(WatchdogProcess, kGuest612Lsm);

TEST_F(WatchdogProcess, ItsDeathEndsTheRun) {
  const auto process = Start("echo up; sleep 600");
  ASSERT_TRUE(process->Prints("up"));
  kill(HelperNamed("picket-watchdog"), SIGKILL);
  const Outcome run = Finish(*process);
  EXPECT_EQ(run.status, 137);
  EXPECT_THAT(run.err, HasSubstr("watchdog died"));
}

class HostSaves : public OnEachTier {
 protected:
  void SetUp() override {
    OnEachTier::SetUp();
    workspace_.Write("conf/lock", "first\n");
    workspace_.Write("key", "secret\n");
    workspace_.Write("mounted", "first\n");
    policy_ = workspace_.Write("team.yaml", R"(rules:
- {id: keep, on: file, match: {path: "${workspace}/conf/lock", access: change}, action: deny, require: prevented}
- {id: hide, on: file, match: {path: "${workspace}/key", access: read}, action: deny, require: prevented}
)");
    flags_ = {"--name", "saved", "--mount", workspace_.PathOf("mounted")};
  }

  void OnHost(const std::string& script) const {
    ASSERT_EQ(AsCaller({"sh", "-ec", script}).status, 0);
  }

  // Has the host run `saves` in mid-run, and the workload then try to change and read each file.
  void ExpectProtectedAfter(const std::string& saves) const {
    // LSM hooks take the place of the rule's fence, and let a folder above its path be moved.
    const bool fenced = !UsesLsm() || tier_ == "gvisor";
    const auto process =
        Start("echo up; " + Await("go") +
              "for f in conf/lock team.yaml mounted; do tail -1 $f; (echo x >>$f); "
              "(: >$f); rm -f $f; done; cat key; " +
              (fenced ? "mv conf moved; " : "") + "echo done");
    ASSERT_TRUE(process->Prints("up"));
    OnHost(saves + "; : >go");
    const Outcome run = Finish(*process);
    EXPECT_THAT(run.out, ::testing::EndsWith("done\n")) << run.err;
    EXPECT_THAT(run.out, Not(HasSubstr("secret")));
    // A guest may read the old text for a second.
    if (tier_ != "microvm") EXPECT_EQ(run.out, "up\n#host\n#host\n#host\ndone\n");
    for (const char* file : {"conf/lock", "team.yaml", "mounted"})
      EXPECT_THAT(workspace_.Read(file), ::testing::EndsWith("#host\n")) << file;
  }
};
ON_EACH_LINUX_TIER(HostSaves);
RUN_SUITE_IN(HostSaves, kGuest612Lsm);

TEST_P(HostSaves, ByRenameLeaveEveryProtectionInPlace) {
  ExpectProtectedAfter("for i in 1 2 3; do sed -i '$a#host' conf/lock team.yaml mounted key; done");
}
RUN_TEST_IN(HostSaves, ByRenameLeaveEveryProtectionInPlace, kGuest61Tracepoints, kMicrovmSlow);

TEST_P(HostSaves, ThatMoveTheOldFileAwayDoToo) {
  ExpectProtectedAfter(
      "for f in conf/lock team.yaml mounted key; do mv $f $f~; (cat $f~; echo '#host') >$f; done");
}

TEST_P(HostSaves, ThatReplaceAFolderAboveDoToo) {
  ExpectProtectedAfter("rm -r conf; mkdir conf; echo '#host' | tee -a conf/lock team.yaml mounted");
}

TEST_P(HostSaves, AFileThatIsGoneFreezesTheRunUntilItIsBack) {
  const auto process = Start("echo up; " + Await("go") + "(echo x >team.yaml); echo done");
  ASSERT_TRUE(process->Prints("up"));
  OnHost("mv team.yaml elsewhere");
  ASSERT_TRUE(process->Says("team.yaml has gone from the host"));
  OnHost(": >go");
  EXPECT_EQ(ReadCounter(CgroupsOf("saved")[0] + "/cgroup.events", "frozen"), 1);
  EXPECT_THAT(Picket({"ps"}).out, HasSubstr("frozen"));
  OnHost("echo '#host' >team.yaml");
  const Outcome run = Finish(*process);
  EXPECT_EQ(run.out, "up\ndone\n");
  EXPECT_EQ(workspace_.Read("team.yaml"), "#host\n");
  EXPECT_EQ(run.Records("state", "/state", "running").size(), 1U);
}

TEST_P(HostSaves, AnOperatorCanGoOnWithoutAFileThatIsGone) {
  const auto process = Start("echo up; " + Await("go") + "echo done");
  ASSERT_TRUE(process->Prints("up"));
  OnHost("rm team.yaml");
  ASSERT_TRUE(process->Says("has gone from the host"));
  EXPECT_EQ(Picket({"resume", "saved"}).status, 0);
  ASSERT_TRUE(process->Says("resumed"));
  OnHost("sed -i s/first/second/ mounted; : >go");
  EXPECT_EQ(Finish(*process).out, "up\ndone\n");
}

// A stopped watchdog stands in for the moment between the host's save and the freeze.
TEST_F(WatchdogProcess, AChangeThatBeatsItIsRefusedOrFreezesTheRun) {
  policy_ = workspace_.Write("team.yaml", "version: 1\n");
  const auto process = Start("echo up; " + Await("go") + "rm -f team.yaml; echo tried; sleep 600",
                             {"--name", "raced"});
  ASSERT_TRUE(process->Prints("up"));
  const pid_t watchdog = HelperNamed("picket-watchdog");
  kill(watchdog, SIGSTOP);
  AsCaller({"sh", "-c", "sed -i 1p team.yaml; : >go"});
  ASSERT_TRUE(process->Prints("tried"));
  kill(watchdog, SIGCONT);
  if (UsesLsm()) {
    EXPECT_TRUE(workspace_.Has("team.yaml"));
  } else {
    EXPECT_TRUE(process->Says("just as the host replaced it"));
    EXPECT_TRUE(process->Says("frozen by rule picket:policy-file"));
  }
  EXPECT_EQ(Picket({"kill", "raced"}).status, 0);
}

}  // namespace
}  // namespace picket
