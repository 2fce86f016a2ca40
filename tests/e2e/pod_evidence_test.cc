// The trails of containers under floods, full disks and changes of policy.

#include <absl/strings/match.h>

#include <csignal>
#include <filesystem>

#include "audit/trail/compression.h"
#include "control/cgroup_tree.h"
#include "tests/e2e/pods.h"
#include "tests/e2e/small_disk.h"

namespace picket {
namespace {

using PodEvidence = Pods;

constexpr const char* kPodFlood =
    "until [ -e stop ]; do probe open /etc/passwd 300; sleep 0.02; done; ";
constexpr const char* kEachPasswd =
    "{id: each, on: file, match: {path: /etc/passwd}, action: record}";

TEST_F(PodEvidence, AFloodDropsItsOwnQuietPiecesAndNothingElse) {
  SetPolicy(absl::StrCat("rules: [{id: seen, on: exec, match: {program: uname}, action: deny}, ",
                         kEachPasswd, "]"));
  StartAgent("retention: {size: 1MiB}\n");
  RunPod("true", {.name = "other"});
  const auto pod = StartPod(absl::StrCat("uname; ", kPodFlood));
  ASSERT_TRUE(agent_->Says("past its budget"));
  Touch("stop");
  EXPECT_EQ(pod->Wait().status, 0);
  const std::string id = IdOf({}).substr(0, 12);
  EXPECT_TRUE(Eventually([&] { return Picket({"verify", id}).status == 0; }));
  EXPECT_EQ(Picket({"log", "--json", "--rule", "seen", id}).Lines().size(), 1U);
  EXPECT_THAT(TrailsOf({.name = "other"}), ElementsAre(::testing::EndsWith(".jsonl")));
}

TEST_F(PodEvidence, OneThatANearlyFullDiskFreezesStaysFrozenThroughAChangeOfPolicy) {
  std::filesystem::create_directories(state_ + "/trails");
  const SmallDisk disk(state_ + "/trails");
  SetPolicy("");
  StartAgent();
  const auto pod = StartPod("echo up; " + Await("go") + ": >after");
  ASSERT_TRUE(pod->Prints("up"));
  const std::string id = IdOf({}).substr(0, 12);
  disk.Fill(300 << 10);
  SetPolicy(absl::StrCat("rules: [", kEachPasswd, "]"));
  ASSERT_TRUE(IsReported("picket resume " + id));
  // The agent answers only once the change is over.
  EXPECT_THAT(Picket({"resume", id}).err, HasSubstr("free some room"));
  EXPECT_EQ(ReadCounter(CgroupsOf(id)[0] + "/cgroup.freeze"), 1);
  Touch("go");
  disk.Free();
  EXPECT_FALSE(workspace_.Has("after"));
  EXPECT_EQ(Picket({"resume", id}).status, 0);
  EXPECT_EQ(FinishPod(*pod).result["lost"], 0);
  EXPECT_TRUE(workspace_.Has("after"));
}

TEST_F(PodEvidence, RulesInUserSpaceKnowParentsAfterALateBindAChangeARestartAndARotation) {
  const auto policy = [](const char* id) {
    return absl::StrCat(
        "rules: [", kEachPasswd, ", {id: ", id,
        ", on: file, action: alert, when: {full_path: '*/will', parent_command_line: '*elder*', "
        "command_line: '*younger*', cwd: /work, ancestor: sh}}]");
  };
  SetPolicy(policy("late"));
  workspace_.Write(
      "child", absl::StrCat("echo up; ", Await("bound"), ": >will; echo one; ", Await("changed"),
                            ": >will; probe open /etc/passwd 2500; ", Await("stop"), ": >will"));
  const TestPod pod = {.has_hook = false};
  const auto process = StartPod("sh child younger; : elder", pod);
  ASSERT_TRUE(process->Prints("up"));
  Announce(pod);
  StartAgent("retention: {size: 16MiB}\n");
  Touch("bound");
  ASSERT_TRUE(process->Prints("one"));
  SetPolicy(policy("changed"));
  ASSERT_TRUE(Eventually([&] { return TrailsOf(pod).size() == 2; }));
  StopAgent(SIGTERM);
  StartAgent("retention: {size: 16MiB}\n");
  Touch("changed");
  ASSERT_TRUE(Eventually([&] { return TrailsOf(pod).size() > 2; }));
  Touch("stop");
  const Outcome run = FinishPod(*process, pod);
  EXPECT_EQ(run.Records("file", "/rules", "late").size(), 1U);
  EXPECT_EQ(run.Records("file", "/rules", "changed").size(), 2U);
}

}  // namespace
}  // namespace picket
