// Containers that a runtime brings through NRI, with no hook.
#include <sys/syscall.h>

#include <csignal>

#include "base/child.h"
#include "base/files.h"
#include "tests/e2e/pods.h"

namespace picket {
namespace {

class Nri : public Pods {
 protected:
  void SetUp() override {
    Pods::SetUp();
    if (IsSkipped()) return;
    UseNri();
    SetPolicy(R"(rules:
  - {id: no-touch, on: exec, match: {program: touch}, action: deny}
  - {id: no-sync, on: syscall, match: {name: syncfs}, action: deny}
  - {id: no-chdir, on: syscall, match: {name: fchdir}, action: deny}
  - {id: no-alg, on: syscall, match: {name: socket, flags: AF_NETLINK}, action: deny})");
    StartAgent();
  }

  pid_t PluginPid() const {
    const std::string cgroup = files_.Read("state/nri.cgroup");
    return std::atoi(ReadFile(cgroup + "/cgroup.procs").value_or("").c_str());
  }
};

TEST_F(Nri, AnOlderRuntimesContainerIsBoundFromItsStartAndKeepsItsProfile) {
  EXPECT_EQ(Metric("picket_nri_connected"), 1);
  const Outcome run = RunPod("touch made; echo over", {.nri = "old"});
  EXPECT_EQ(run.out, "over\n") << run.err;
  EXPECT_FALSE(workspace_.Has("made"));
  EXPECT_EQ(run.trail.at(0)["container"]["late"], false);
  EXPECT_EQ(run.trail.at(0)["workspace"], "/work");
  EXPECT_EQ(run.Records("exec").at(0)["args"][0], "sh");
  EXPECT_EQ(run.Hit("no-touch")["pod"]["image"], "tools:1");
  EXPECT_EQ(run.StrengthOf("no-sync"), "detected");
  EXPECT_EQ(RunPod("touch made", {.name = "web", .labels = {}, .nri = "old"}).status, 0);
}

TEST_F(Nri, SyscallRulesAndRingsAreRefusedByTheProfile) {
  const Outcome run =
      RunPod(absl::StrCat("probe ring; probe syscall ", SYS_syncfs, " 1; probe syscall ",
                          SYS_socket, " 16 3 0; probe syscall ", SYS_socket, " 1 1 0"),
             {.nri = "new"});
  EXPECT_EQ(run.out, "ENOSYS\nEPERM\nEPERM\nok\n") << run.err;
  EXPECT_EQ(run.Hit("no-sync")["outcome"], "refused");
  for (const char* rule : {"no-sync", "no-alg", "io-uring", "escape-namespace"})
    EXPECT_EQ(run.StrengthOf(rule), "prevented") << rule;
  // The runtime makes this call after it has loaded the profile.
  EXPECT_EQ(run.StrengthOf("no-chdir"), "detected");
}

TEST_F(Nri, WhatAPodsOwnProfileRefusesStaysRefused) {
  const Json own = Json::parse(
      R"({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["getpriority"], "action": "SCMP_ACT_ERRNO", "errnoRet": 13}]})");
  const std::string script = absl::StrCat("probe syscall ", SYS_getpriority, " 0 0; probe syscall ",
                                          SYS_syncfs, " 1; true");
  EXPECT_EQ(RunPod(script, {.nri = "new", .seccomp = own}).out, "EACCES\nEPERM\n");
  EXPECT_EQ(RunPod(script, {.nri = "old", .seccomp = own}).out, "EACCES\n");
}

TEST_F(Nri, ThePluginOutlivesTheAgentAndRefusesOnlySelectedContainers) {
  StopAgent(SIGKILL);
  EXPECT_THAT(RunPod(": >made", {.nri = "old"}).err, HasSubstr("no agent answers"));
  EXPECT_FALSE(workspace_.Has("made"));
  EXPECT_EQ(RunPod("true", {.name = "web", .labels = {}, .nri = "old"}).status, 0);

  const pid_t earlier = PluginPid();
  StartAgent();
  ASSERT_TRUE(Eventually([&] { return PluginPid() != earlier; }));
  const pid_t second = PluginPid();
  kill(second, SIGKILL);
  ASSERT_TRUE(Eventually([&] {
    return PluginPid() != second && PluginPid() != 0 && Metric("picket_nri_connected") == 1;
  }));
  EXPECT_EQ(RunPod("touch made", {.nri = "new"}).result["violations"]["no-touch"], 1);
}

// The runtime's own patience ends after two seconds, and it then starts the container.
TEST_F(Nri, AContainerIsHeldForAnAgentThatIsSlowAndKilledForOneThatIsGone) {
  // This runc pauses the agent between the container's making and its start.
  const std::string runc = files_.Write(
      "bin/runc",
      absl::StrCat("#!/bin/sh\n", *FindSystemProgram("runc"),
                   " \"$@\" || exit\n[ $3 != create ] || kill -STOP ", agent_->pid(), "\n"),
      0755);
  const TestPod slow{.runtime = runc, .nri = "new"};
  const auto held = StartPod(": >ran; touch made", slow);
  ASSERT_TRUE(held->Says("starting"));
  EXPECT_FALSE(workspace_.Has("ran"));
  kill(agent_->pid(), SIGCONT);
  EXPECT_EQ(FinishPod(*held, slow).result["violations"]["no-touch"], 1);
  EXPECT_TRUE(workspace_.Has("ran"));

  const auto doomed = StartPod(": >made", slow);
  ASSERT_TRUE(doomed->Says("starting"));
  StopAgent(SIGKILL);
  EXPECT_EQ(doomed->Wait().status, 137);
  EXPECT_FALSE(workspace_.Has("made"));
}

}  // namespace
}  // namespace picket
