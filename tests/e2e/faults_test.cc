// Launchers that die, disks that fill, and workloads that run away.

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include <csignal>
#include <filesystem>
#include <string>

#include "agent/api/sandbox_registry.h"
#include "base/files.h"
#include "control/cgroup_tree.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

using LauncherDeath = OnEachTier;
ON_EACH_LINUX_TIER(LauncherDeath);

TEST_P(LauncherDeath, AtAnyPointOfItsStartLeavesNoWorkloadAndNothingUnswept) {
  constexpr int kPoints = 12;
  const auto keeper = Start("echo up; sleep 600", {"--name", "keeper"});
  ASSERT_TRUE(keeper->Prints("up"));
  // The cgroups are named after the run, and the run file lists each before it exists.
  std::set<std::string> cgroups;
  const absl::Time before = absl::Now();
  Run("true");
  const absl::Duration start_up = absl::Now() - before;
  for (int point = 0; point <= kPoints; ++point) {
    const auto process = Start("exec flock held sleep 600", {"--name", absl::StrCat("cut", point)});
    absl::SleepFor(start_up * point / kPoints);
    kill(process->pid(), SIGSTOP);
    for (const RegistryEntry& entry : ReadRegistry(StateFolder(state_))) {
      if (entry.sandbox != "keeper") cgroups.insert(entry.cgroups.begin(), entry.cgroups.end());
    }
  }
  EXPECT_TRUE(Eventually([this] { return ReadRegistry(StateFolder(state_)).size() == 1; }));
  EXPECT_EQ(Execute({"flock", "--nonblock", "held", "true"}).status, 0);
  for (const std::string& cgroup : cgroups) EXPECT_FALSE(std::filesystem::exists(cgroup)) << cgroup;
  size_t begun = 0;
  for (const std::string& trail : StateFolder(state_).ReadableTrails()) {
    if (!absl::StrContains(NameOf(trail), "-cut")) continue;
    begun++;
    ExpectWholeChain(trail);
  }
  EXPECT_GT(begun, 0U);
  EXPECT_EQ(Picket({"kill", "keeper"}).status, 0);
}

using Faults = EndToEnd;

TEST_F(Faults, OnAFullDiskTheSandboxIsFrozenAndNoRecordIsLost) {
  ASSERT_EQ(unshare(CLONE_NEWNS), 0);
  ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
  UseOwnState();
  ASSERT_EQ(mount("tmpfs", state_.c_str(), "tmpfs", 0, "size=16m,mode=755"), 0);
  const absl::Cleanup unmount = [this] {
    TearDown();
    umount2(state_.c_str(), MNT_DETACH);
  };
  UseOwnState();
  UsePolicy("trail: {detail: full}");
  const auto process = Start("echo up; " + Await("go") +
                                 "for i in $(seq 50); do true <absent-$i; done 2>/dev/null; " +
                                 Await("last") + "echo done",
                             {"--name", "full"});
  ASSERT_TRUE(process->Prints("up"));
  const std::string cgroup = CgroupsOf("full")[0];
  ASSERT_FALSE(WriteAll(Must(Open(state_ + "/filler", O_WRONLY | O_CREAT, 0600)).get(),
                        std::string(17 << 20, 'x'))
                   .ok());
  workspace_.Write("go", "");
  ASSERT_TRUE(process->Says("frozen since its trail cannot be written"));
  EXPECT_TRUE(
      Eventually([&cgroup] { return ReadCounter(cgroup + "/cgroup.events", "frozen") == 1; }));
  EXPECT_THAT(Picket({"resume", "full"}).err, HasSubstr("No space left"));
  EXPECT_EQ(Picket({"log", "full"}).status, 0);
  EXPECT_EQ(Run("touch unrecorded").status, 125);

  std::filesystem::remove(state_ + "/filler");
  workspace_.Write("last", "");
  EXPECT_EQ(Picket({"resume", "full"}).status, 0);
  const Outcome run = Finish(*process);
  EXPECT_EQ(run.out, "up\ndone\n");
  for (int i = 1; i <= 50; ++i)
    EXPECT_EQ(run.Records("file", "/path", workspace_.PathOf(absl::StrCat("absent-", i))).size(),
              1U);
  ExpectWholeChain(TextOf(run.result, "trail"));
}

TEST_F(Faults, HeavyRunawaysAreContainedWhileANeighbourKeepsAWholeTrail) {
  const auto neighbour = Start(
      "echo up; i=0; until [ -e stop ]; do i=$((i + 1)); cat absent-$i; sleep 0.01; done "
      "2>/dev/null; echo $i >count");
  ASSERT_TRUE(neighbour->Prints("up"));
  // Each would stop by itself, too.
  EXPECT_EQ(Run("probe fork 5000", {"--pids", "8"}).result["rule"], "runaway-forks");
  EXPECT_EQ(Run("probe allocate 200", {"--memory", "64m"}).result["limit"], "memory");
  EXPECT_EQ(Run("for i in $(seq 200); do head -c 1M /dev/zero >fill-$i; sleep 0.01; done",
                {"--disk", "8MiB"})
                .result["limit"],
            "disk");
  EXPECT_FALSE(workspace_.Has("fill-200"));
  UseRules("- {id: each, on: file, match: {path: /etc/hosts}, action: record}");
  EXPECT_EQ(
      Start("probe open /etc/hosts 100000 & probe open /etc/hosts 100000; wait")->Wait().status, 0);

  workspace_.Write("stop", "");
  const Outcome run = Finish(*neighbour);
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.Records("gap"), IsEmpty());
  EXPECT_EQ(run.Records("exec", "/args", "cat").size(), std::stoul(workspace_.Read("count")));
  ExpectWholeChain(TextOf(run.result, "trail"));
}

}  // namespace

}  // namespace picket
