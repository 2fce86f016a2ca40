// Rules in containers that Picket did not launch.
#include <csignal>

#include "tests/e2e/groups.h"
#include "tests/e2e/pods.h"

namespace picket {

namespace {

using PodEnforcement = Pods;

constexpr const char* kNoTouch =
    "rules: [{id: no-touch, on: exec, match: {program: touch}, action: kill}]";

TEST_F(PodEnforcement, ARuleHoldsFromTheFirstInstructionAndTheRuntimeIsNotJudged) {
  SetPolicy("rules: [{id: no-shell, on: exec, match: {program: sh}, action: deny}]");
  StartAgent();
  const Outcome run = RunPod(": >made");
  EXPECT_FALSE(workspace_.Has("made"));
  EXPECT_NE(run.status, 0);
  EXPECT_EQ(
      run.Hit("no-shell")["pod"],
      Json(
          {{"namespace", "work"}, {"name", "agent"}, {"container", "main"}, {"image", "tools:1"}}));
  EXPECT_EQ(run.result["violations"], Json({{"no-shell", 1}}));
  EXPECT_THAT(run.Records("gap"), IsEmpty());
}
RUN_TEST_IN(PodEnforcement, ARuleHoldsFromTheFirstInstructionAndTheRuntimeIsNotJudged,
            kGuest61Tracepoints);

TEST_F(PodEnforcement, AKillEndsTheContainerAndIsReportedWithItsRule) {
  SetPolicy(kNoTouch);
  StartAgent();
  const Outcome good = RunPod("echo fine; exit 3");
  EXPECT_EQ(good.out, "fine\n");
  EXPECT_EQ(good.result["status"], 3);
  EXPECT_EQ(good.result["violations"], Json::object());

  // This shell makes no syscall that the sensor could end it at.
  const Outcome bad = RunPod("touch made & while :; do :; done");
  EXPECT_EQ(bad.status, 137);
  EXPECT_FALSE(workspace_.Has("made"));
  EXPECT_EQ(bad.result["rule"], "no-touch");
  EXPECT_TRUE(IsReported("Picket killed it by rule no-touch"));
}

TEST_F(PodEnforcement, OtherPodsAreLeftAlone) {
  SetPolicy(kNoTouch);
  StartAgent();
  for (const TestPod& pod : {TestPod{.name = "web", .labels = {{"app", "web"}}},
                             TestPod{.name = "own", .space = "system"}}) {
    EXPECT_EQ(RunPod("touch " + pod.name, pod).status, 0);
    EXPECT_TRUE(workspace_.Has(pod.name));
    EXPECT_THAT(TrailsOf(pod), IsEmpty());
  }
}

TEST_F(PodEnforcement, WhatIsRunInAContainerFromOutsideIsJudged) {
  SetPolicy(
      "rules: [{id: secret, on: file, match: {path: '${workspace}/secret', access: read}, action: "
      "deny}]");
  workspace_.Write("secret", "hunter2");
  StartAgent();
  const auto pod = StartPod("echo up; " + Await("done"));
  ASSERT_TRUE(pod->Prints("up"));
  EXPECT_EQ(ExecIn({}, "echo inside; cat secret").out, "inside\n");
  Touch("done");
  EXPECT_EQ(FinishPod(*pod).result["violations"], Json({{"secret", 1}}));
}
RUN_TEST_IN(PodEnforcement, WhatIsRunInAContainerFromOutsideIsJudged, kGuest61Lsm);

TEST_F(PodEnforcement, CallsThatNoFilterRefusesEndTheirProcess) {
  SetPolicy("rules: [{id: no-sync, on: syscall, match: {name: syncfs}, action: deny}]");
  StartAgent();
  const Outcome run = RunPod("probe syscall 306 1; probe syscall32 20; echo over");
  EXPECT_EQ(run.out, "over\n");
  EXPECT_EQ(run.Hit("no-sync")["process_killed"], true);
  EXPECT_EQ(run.Hit("foreign-abi")["process_killed"], true);
  EXPECT_EQ(run.StrengthOf("no-sync"), "detected");
}
RUN_TEST_IN(PodEnforcement, CallsThatNoFilterRefusesEndTheirProcess, kGuest61Lsm);

TEST_F(PodEnforcement, ARingMayBeMadeButNotUsedToReachAFile) {
  SetPolicy("");
  StartAgent();
  workspace_.Write("notes", "hidden");
  const Outcome run = RunPod("probe ring; probe ring notes; echo over");
  EXPECT_EQ(run.out, "ok\nover\n");
  EXPECT_EQ(run.Hit("io-uring")["process_killed"], true);
  EXPECT_EQ(RunPod("probe ring notes", {.name = "web", .labels = {}}).out, "hiddenok\n");
}
RUN_TEST_IN(PodEnforcement, ARingMayBeMadeButNotUsedToReachAFile, kGuest61Lsm, kGuest612Lsm);

TEST_F(PodEnforcement, EveryMatchingPolicyAppliesAndNoneWeakensAnother) {
  SetPolicy(
      "egress: [ok.test]\nrules: [{id: no-touch, on: exec, match: {program: touch}, except: "
      "{marked: trusted}, action: deny}]",
      "space", "{namespaces: work}");
  SetPolicy(
      "disable: [host-credential-files]\negress: [ok.test, no.test]\nrules: [{id: no-touch, on: "
      "exec, mark: trusted}]",
      "pod");
  StartAgent();
  const Outcome run =
      RunPod("touch made; curl -s ok.test no.test >/dev/null; cat /etc/shadow; sleep 60");
  EXPECT_FALSE(workspace_.Has("made"));
  EXPECT_THAT(Seen("http", "/headers/host"), ElementsAre("ok.test"));
  EXPECT_EQ(run.result["rule"], "host-credential-files");
}

TEST_F(PodEnforcement, WithoutEgressConnectionsAreRecordedButFree) {
  SetPolicy("");
  StartAgent();
  const Outcome run = RunPod("client connect 203.0.113.10 7000; client datagram 203.0.113.10 7000");
  EXPECT_EQ(run.out, "connected 203.0.113.10 7000\nsent\n");
  EXPECT_EQ(run.Records("connect", "/ip", kPublicIp).size(), 2U);
}

TEST_F(PodEnforcement, EgressGoesByNameThroughThePodsOwnResolver) {
  SetPolicy("egress: [ok.test, db.work.svc.cluster.test]");
  StartAgent();
  const Outcome good = RunPod("client connect ok.test 80 && curl -s db >/dev/null");
  EXPECT_EQ(good.status, 0) << good.out;
  EXPECT_EQ(good.result["violations"], Json::object());
  EXPECT_EQ(good.Records("close", "/host", "ok.test").size(), 1U);
  EXPECT_THAT(Seen("http", "/headers/host"), ElementsAre("db"));

  const Outcome bad = RunPod(
      R"(client connect no.test 80; client connect 203.0.113.10 7000; client datagram 203.0.113.10 7000
probe syscall 41 2 3 6; probe syscall 41 17 3 0; echo over)");
  EXPECT_THAT(bad.out, ::testing::EndsWith("EPERM\nEPERM\nEPERM\nover\n"));
  EXPECT_EQ(bad.Hit("picket:packet-socket")["process_killed"], true);
  EXPECT_THAT(Seen("dns", "/name"), ::testing::Each(Not(HasSubstr("no.test"))));
  EXPECT_THAT(Seen("udp"), IsEmpty());
  EXPECT_THAT(Seen("connection"), IsEmpty());
}

TEST_F(PodEnforcement, AFrozenContainerWaitsForAPerson) {
  SetPolicy("rules: [{id: hold, on: exec, match: {program: touch}, action: freeze}]");
  StartAgent();
  const auto pod = StartPod("touch made; : >after");
  ASSERT_TRUE(IsReported("Picket froze it by rule hold"));
  EXPECT_THAT(Picket({"ps"}).out, ::testing::ContainsRegex("frozen.*work/agent"));
  EXPECT_FALSE(workspace_.Has("after"));
  EXPECT_EQ(Picket({"resume", IdOf({}).substr(0, 12)}).status, 0);
  EXPECT_EQ(FinishPod(*pod).Records("snapshot").size(), 1U);
  EXPECT_TRUE(workspace_.Has("after"));
  EXPECT_FALSE(workspace_.Has("made"));
}

TEST_F(PodEnforcement, AnEngineWithoutHooksUsesTheWrapperAndAnnotations) {
  SetPolicy(kNoTouch);
  StartAgent();
  EXPECT_EQ(RunPod("touch made", {.space = ""}).result["rule"], "no-touch");
  EXPECT_EQ(RunPod("touch other", {.space = "", .labels = {{"app", "web"}}}).status, 0);
  EXPECT_FALSE(workspace_.Has("made"));
}

TEST_F(PodEnforcement, AChangeReachesARunningContainerWithItsLineageAndMarks) {
  const std::string mark = "{id: look, on: file, match: {path: private}, mark: private}";
  SetPolicy("rules: [" + mark + "]");
  StartAgent();
  const auto pod = StartPod("cat private; touch before; echo up; " + Await("go") +
                            "touch after; curl -s no.test ok.test >/dev/null");
  ASSERT_TRUE(pod->Prints("up"));
  SetPolicy(
      "egress: [ok.test]\nrules: [{id: other, on: exec, match: {parent: make}, mark: first}, " +
      mark +
      ", {id: late, on: exec, match: {program: touch, parent: sh, marked: private}, action: "
      "deny}]");
  ASSERT_TRUE(Eventually([this] { return TrailsOf({}).size() == 2; }));
  SetPolicy("rules: [{id: broken, on: exec, acton: deny}]");
  EXPECT_EQ(Metric("picket_policy_errors"), 1);
  // The last valid ones outlive the agent too.
  StopAgent(SIGTERM);
  StartAgent();
  Touch("go");
  const Outcome run = FinishPod(*pod);
  EXPECT_TRUE(workspace_.Has("before"));
  EXPECT_FALSE(workspace_.Has("after"));
  EXPECT_THAT(Seen("http", "/headers/host"), ElementsAre("ok.test"))
      << Picket({"log", TrailsOf({}).back()}).out;
  EXPECT_EQ(run.Records("end", "/reason", "policy").size(), 1U);
  EXPECT_THAT(run.Records("gap"), IsEmpty());
  EXPECT_TRUE(agent_->Says("policies/team.yaml:2:32: unknown key"));
}

TEST_F(PodEnforcement, RulesHoldWhileTheAgentIsAwayAndOnlySelectedPodsWait) {
  SetPolicy(
      "egress: [ok.test]\nrules: [{id: no-touch, on: exec, match: {program: touch}, action: "
      "deny}]");
  StartAgent();
  const auto pod = StartPod("echo up; " + Await("go") + "touch made; echo tried; " +
                            Await("again") + "curl -s ok.test >/dev/null");
  ASSERT_TRUE(pod->Prints("up"));
  StopAgent(SIGKILL);
  Touch("go");
  ASSERT_TRUE(pod->Prints("tried"));
  EXPECT_FALSE(workspace_.Has("made"));

  const Outcome refused = RunPod(": >second", {.name = "second"});
  EXPECT_THAT(refused.err, HasSubstr("no agent has bound it"));
  EXPECT_FALSE(workspace_.Has("second"));
  EXPECT_EQ(RunPod("true", {.name = "web", .labels = {{"app", "web"}}}).status, 0);

  StartAgent();
  Touch("again");
  const Outcome run = FinishPod(*pod);
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.result["violations"], Json({{"no-touch", 1}}));
  EXPECT_THAT(Seen("http", "/headers/host"), ElementsAre("ok.test"));
}

}  // namespace

}  // namespace picket
