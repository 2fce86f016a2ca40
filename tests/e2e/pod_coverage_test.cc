// Which containers are covered, and how that shows.
#include <csignal>

#include "base/files.h"
#include "tests/e2e/pods.h"

namespace picket {

namespace {

using PodCoverage = Pods;

constexpr const char* kNoTouchUnderShell =
    "rules: [{id: no-touch, on: exec, match: {program: touch, parent: sh}, action: deny}]";
constexpr const char* kLate = "picket_containers{coverage=\"late\"}";

TEST_F(PodCoverage, RunningContainersAreFoundInEitherLayoutAndTheGapIsRecorded) {
  SetPolicy(kNoTouchUnderShell);
  const std::vector<TestPod> pods = {{.name = "plain", .has_hook = false},
                                     {.name = "sliced", .has_hook = false, .systemd_layout = true}};
  std::vector<std::unique_ptr<Process>> running;
  for (const TestPod& pod : pods) {
    ASSERT_TRUE(running.emplace_back(StartPod("echo up; " + Await("go") + "touch made; true", pod))
                    ->Prints("up"));
    Announce(pod);
  }
  StartAgent();
  EXPECT_EQ(Metric(kLate), 2);
  Touch("go");
  for (size_t i = 0; i < pods.size(); ++i) {
    const Outcome run = FinishPod(*running[i], pods[i]);
    EXPECT_EQ(run.Records("gap", "/reason", "the container ran before it was bound").size(), 1U);
    EXPECT_EQ(run.result["violations"], Json({{"no-touch", 1}}));
  }
  EXPECT_FALSE(workspace_.Has("made"));
}

TEST_F(PodCoverage, APodThatKubernetesHasYetToListIsKnownByItsRuntime) {
  SetPolicy(kNoTouchUnderShell);
  StartAgent();
  // The runtime takes longer to answer than the hook waits for an agent.
  files_.Write("ctr", files_.Read("ctr").insert(strlen("#!/bin/sh\n"), "sleep 0.5\n"), 0755);
  EXPECT_EQ(RunPod("touch made; true", {.listed = false}).result["violations"],
            Json({{"no-touch", 1}}));
}

TEST_F(PodCoverage, ItFollowsAPodsLabelsAndRetiringLetsItGo) {
  SetPolicy("egress: []\n" + std::string(kNoTouchUnderShell));
  StartAgent();
  const auto pod = StartPod("echo up; " + Await("go"));
  ASSERT_TRUE(pod->Prints("up"));
  Announce({.labels = {{"app", "web"}}});
  ASSERT_TRUE(
      Eventually([this] { return RecordsOf(TrailsOf({})[0]).back()["reason"] == "unselected"; }));
  EXPECT_EQ(ExecIn({}, "touch free; client connect 203.0.113.10 7000").out,
            "connected 203.0.113.10 7000\n");
  Announce({});
  ASSERT_TRUE(Eventually([this] { return Metric(kLate) == 1; }));
  EXPECT_EQ(ExecIn({}, "touch held; client connect 203.0.113.10 7000").out, "EPERM\n");

  StopAgent(SIGTERM);
  EXPECT_THAT(ListFolder(state_ + "/pins"), ::testing::Contains(HasSubstr("picket-link")));
  EXPECT_THAT(Picket({"retire"}).err, HasSubstr("released 1 container"));
  EXPECT_FALSE(files_.Has("state/pins"));
  ExecIn({}, "touch go; true");
  EXPECT_EQ(FinishPod(*pod).result["reason"], "retired");
  EXPECT_TRUE(workspace_.Has("free"));
  EXPECT_FALSE(workspace_.Has("held"));
  EXPECT_EQ(RunPod("touch new; true").status, 0);
}

TEST_F(PodCoverage, ALongTrailGoesOnInANewFileAndLosesNothing) {
  SetPolicy("");
  StartAgent("retention: {size: 8MiB}\n");
  const auto pod = StartPod("for i in $(seq 2000); do : >file$i; done; " + Await("go") + ": >last");
  ASSERT_TRUE(Eventually([this] { return TrailsOf({}).size() > 1; }));
  workspace_.Write("go", "");
  const Outcome run = FinishPod(*pod);
  EXPECT_EQ(run.Records("file", "/access", "create").size(), 2001U);
  EXPECT_EQ(run.Records("start").at(1)["previous"]["trail"], NameOf(TrailsOf({})[0]));
}

TEST_F(PodCoverage, OneThatEndsBeforeItIsFoundIsCounted) {
  SetPolicy("");
  StartAgent();
  RunPod("true", {.has_hook = false});
  Announce({}, "terminated");
  EXPECT_TRUE(Eventually([this] { return Metric("picket_containers_missed_total") == 1; }));
}

class GvisorPods : public Pods {
 protected:
  void SetUp() override {
    Pods::SetUp();
    UseTier("gvisor");
  }
};

TEST_F(GvisorPods, ItIsJudgedByItsTraceStreamAcrossAgentsAndPolicies) {
  SetPolicy("");
  StartAgent();
  const TestPod traced{.has_hook = false, .runtime = "traced"};
  // The first process stands for the pause container.
  const auto pod =
      StartPod("sh -c 'echo up; " + Await("go") + "cat secret; sleep 60'; : >after", traced);
  ASSERT_TRUE(pod->Prints("up"));
  Announce(traced);
  ASSERT_TRUE(Eventually([this] { return Metric("picket_containers{coverage=\"traced\"}") == 1; }));
  StopAgent(SIGTERM);
  StartAgent();
  SetPolicy(
      "rules: [{id: secret, on: file, match: {path: secret, access: read, parent: sh}, action: "
      "kill}]");
  ASSERT_TRUE(Eventually([&] { return TrailsOf(traced).size() == 2; }));
  Touch("go");
  const Outcome run = FinishPod(*pod, traced);
  EXPECT_EQ(run.result["rule"], "secret");
  EXPECT_FALSE(run.Hit("secret").contains("truncated"));
  EXPECT_EQ(run.StrengthOf("credential-files"), "detected");
  EXPECT_FALSE(workspace_.Has("after"));
}

TEST_F(GvisorPods, AContainersFirstProgramIsJudged) {
  SetPolicy("rules: [{id: no-shell, on: exec, match: {program: sh}, action: deny}]");
  StartAgent();
  EXPECT_EQ(RunPod("sleep 60", {.space = "", .runtime = "traced"}).result["rule"], "no-shell");
}

TEST_F(GvisorPods, OneWithoutANetworkMeetsAnyEgress) {
  SetPolicy("egress: []");
  StartAgent();
  const Outcome run = RunPod("sh -c 'curl -sm5 203.0.113.10; echo $?'",
                             {.has_hook = false, .runtime = "traced", .is_offline = true});
  EXPECT_EQ(run.out, "7\n") << run.err;
  EXPECT_EQ(run.trail.at(0)["container"]["offline"], true);
}

TEST_F(GvisorPods, OneThatCannotBeUpheldOrSeenIsNeverCountedAsCovered) {
  SetPolicy("egress: [ok.test]");
  StartAgent();
  EXPECT_NE(RunPod(": >made", {.has_hook = false, .runtime = "traced"}).status, 0);
  EXPECT_TRUE(IsReported("egress cannot be enforced in a gVisor pod"));
  EXPECT_THAT(RunPod(": >made", {.runtime = "untraced"}).err, HasSubstr("not set up to be traced"));
  EXPECT_FALSE(workspace_.Has("made"));

  const TestPod hidden{.name = "hidden", .has_hook = false, .runtime = "untraced"};
  const auto pod = StartPod("echo up; " + Await("go"), hidden);
  ASSERT_TRUE(pod->Prints("up"));
  Announce(hidden);
  EXPECT_TRUE(IsReported("Picket cannot see into it"));
  EXPECT_EQ(Metric("picket_containers{coverage=\"unseen\"}"), 1);
  EXPECT_EQ(Metric("picket_sandboxes{tier=\"pod\"}"), 0);
  Touch("go");
  pod->Wait();
}

}  // namespace

}  // namespace picket
