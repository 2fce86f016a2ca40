// Who may use the service, and what of the node and of other users it keeps from them.

#include "agent/api/service.h"

#include <absl/strings/match.h>
#include <sched.h>
#include <sys/resource.h>

#include <filesystem>

#include "base/child.h"
#include "tests/e2e/caller_account.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/service_fixture.h"

namespace picket {
namespace {

using Service = Served;

TEST_F(Service, AnAdmittedUserNeedsNeitherSudoNorATerminal) {
  variables_ = {"SUDO_UID=0", "GIVEN=yes"};
  const Outcome run = Run("id -u; echo $GIVEN; touch made; exit 3", {"--env", "GIVEN"});
  EXPECT_EQ(run.out, absl::StrCat(kCallerId, "\nyes\n")) << run.err;
  EXPECT_EQ(run.status, 3);
  EXPECT_EQ(run.trail.at(0)["caller"]["uid"], kCallerId);
  EXPECT_EQ(run.trail.at(0)["service"], true);
  EXPECT_TRUE(workspace_.Has("made"));
  EXPECT_THAT(AsCaller({PICKET_PROGRAM, "doctor"}).out, HasSubstr("you need no sudo"));
}

TEST_F(Service, AnyoneElseGoesThroughSudoOrIsToldWhyNeitherWorks) {
  CallThroughSudo();
  EXPECT_FALSE(Finish(*StartAsCaller(RunCommand({"true"}))).trail.at(0).contains("service"));
  const Outcome refused =
      AsCaller({"setpriv", "--no-new-privs", PICKET_PROGRAM, "run", "touch", "a"});
  EXPECT_EQ(refused.status, 125);
  EXPECT_THAT(refused.err, HasSubstr("does not admit you"));
  EXPECT_FALSE(workspace_.Has("a"));
}

TEST_F(Service, ItServesNoCallerWithOtherMounts) {
  Words command = AsUser(caller_, RunCommand({"touch", "made"}));
  command.insert(command.begin(), {"unshare", "--mount"});
  EXPECT_THAT(Execute(command).err, HasSubstr("other mounts than the node"));
  EXPECT_FALSE(workspace_.Has("made"));
}

TEST_F(Service, AWorkloadCannotReachIt) {
  flags_.clear();
  const Outcome run = Run("probe unix " + ServiceSocketOf(StateFolder(state_)),
                          {"--mount", ParentOf(state_), "--quiet"});
  EXPECT_EQ(run.out, "EACCES\n") << run.err;
}

TEST_F(Service, TheSandboxDiesWithItsClient) {
  const auto run = Start("echo up; sleep 100", {"--name", "orphan"});
  ASSERT_TRUE(run->Prints("up"));
  const std::string cgroup = CgroupsOf("orphan")[0];
  kill(run->pid(), SIGKILL);
  EXPECT_TRUE(Eventually([&cgroup] { return !std::filesystem::exists(cgroup); }));
}

TEST_F(Service, AUserControlsOnlyTheirOwnSandboxes) {
  StartService("");
  UseRules("- {id: look, on: exec, match: {program: touch}, action: freeze}");
  const auto run = Start("touch a; echo thawed; sleep 100", {"--name", "mine", "--keep"});
  ASSERT_TRUE(run->Says("frozen"));
  for (const char* command : {"kill", "resume"})
    EXPECT_THAT(AsNeighbour({command, "mine"}).err, HasSubstr("you did not start")) << command;
  EXPECT_THAT(AsNeighbour({"allow", "mine", "ok.test"}).err, HasSubstr("is another user's"));
  for (const char* command : {"log", "rm", "undo"})
    EXPECT_NE(AsNeighbour({command, "mine"}).status, 0) << command;
  EXPECT_NE(
      Execute(AsUser(kCallerId + 1, {"ls", absl::StrCat(state_, "/kept/", kCallerId)})).status, 0);
  EXPECT_THAT(AsNeighbour({"ps"}).out, Not(HasSubstr("mine")));
  EXPECT_THAT(Picket({"ps"}).out, HasSubstr("frozen"));

  EXPECT_EQ(Picket({"resume", "mine"}).status, 0);
  EXPECT_TRUE(run->Prints("thawed"));
  EXPECT_EQ(Picket({"allow", "last", "ok.test"}).status, 0);
  EXPECT_EQ(Picket({"kill", "mine"}).status, 0);
  EXPECT_EQ(Finish(*run).result["by"], kCallerName);
}

TEST_F(Service, OnlyRootResumesWhatTheNodeFroze) {
  StartService("policy: {rules: [{id: look, on: exec, match: {program: touch}, action: freeze}]}");
  const auto run = Start("touch a; echo thawed", {"--name", "mine", "--mode", "audit"});
  ASSERT_TRUE(run->Says("frozen"));
  EXPECT_THAT(Picket({"resume", "mine"}).err, HasSubstr("only root can resume it"));
  EXPECT_THAT(Picket({"ps"}).out, HasSubstr("frozen"));
  EXPECT_EQ(Execute({PICKET_PROGRAM, "resume", "mine"}).status, 0);
  EXPECT_EQ(Finish(*run).out, "thawed\n");
}

TEST_F(Service, EachUserHasOnlySoManySandboxes) {
  StartService("", ", sandboxes: 1");
  const auto run = Start("echo up; " + Await("go"));
  ASSERT_TRUE(run->Prints("up"));
  EXPECT_THAT(Run("touch made").err, HasSubstr("admit.sandboxes"));
  EXPECT_FALSE(workspace_.Has("made"));
  EXPECT_EQ(AsNeighbour({"run", "--tier", "process", "true"}).status, 0);
  workspace_.Write("go", "");
  EXPECT_EQ(run->Wait().status, 0);
}

TEST_F(Service, AnImageInTheCacheServesOnlyWhoeverBroughtIt) {
  SKIP_UNLESS(FindSystemProgram("busybox") && FindSystemProgram("skopeo"),
              "needs busybox and skopeo");
  StartService("");
  const std::string layout = files_.PathOf("layout");
  ASSERT_EQ(Execute({"python3", "-B", TESTS_FOLDER "/mocks/image.py", layout}).status, 0);
  files_.Write("home/.config/containers/registries.conf",
               "[[registry]]\nlocation = '127.0.0.1:5000'\ninsecure = true\n");
  const Process registry({"python3", "-B", TESTS_FOLDER "/mocks/registry.py"}, layout,
                         Environment());
  ASSERT_TRUE(registry.Prints("ready"));
  const Outcome pulled = Run("cat /data/kept", {"--image", "127.0.0.1:5000/tool:1"});
  EXPECT_EQ(pulled.out, "new\n") << pulled.err;

  // Its configuration, without its largest layer.
  Execute({"sh", "-c", "cd $0/blobs/sha256 && rm $(ls -S | head -1)", layout});
  EXPECT_EQ(Run("cat /data/kept", {"--image", layout}).out, "new\n");
  EXPECT_EQ(AsNeighbour({"run", "--tier", "process", "--image", layout, "sh", "-c", ":"}).status,
            125);
}

TEST_F(Service, TheNodesEgressBindsAddedHostsResolversAndProxies) {
  StartService(absl::StrCat("policy: {egress: [ok.test, '127.0.0.1:53', ", kPublicIp, "]}"));
  const auto fetch = [this](Words flags) {
    flags.insert(flags.end(), {"--allow", "ok.test"});
    return Run("curl -s ok.test", flags);
  };
  EXPECT_THAT(fetch({"--add-host", "ok.test:127.0.0.1"}).err,
              HasSubstr("--add-host: 127.0.0.1:80 is denied (rule picket:node-egress)"));
  EXPECT_THAT(fetch({"--resolver", "127.0.0.1:5353"}).err,
              HasSubstr("--resolver: 127.0.0.1:5353 is denied"));
  variables_ = {"HTTP_PROXY=http://127.0.0.1:3128"};
  EXPECT_THAT(fetch({}).err, HasSubstr("your proxy: 127.0.0.1:3128 is denied"));
  variables_.clear();
  EXPECT_THAT(Run("curl -s 127.0.0.1:80", {"--host-port", "80"}).err, HasSubstr("node-egress"));
  EXPECT_THAT(Seen("http"), IsEmpty());

  EXPECT_EQ(fetch({}).status, 0);
  EXPECT_EQ(fetch({"--add-host", absl::StrCat("ok.test:", kPublicIp)}).status, 0);
  EXPECT_EQ(Seen("http").size(), 2U);
}

TEST_F(Service, TheNodesRulesBindAResolverAndItsLimitsAnyFlag) {
  StartService(
      "policy: {limits: {pids: 10}, rules: [{id: no, on: connect, match: {port: 5353, protocol: "
      "udp}, action: deny}]}");
  EXPECT_THAT(Run("true", {"--resolver", "127.0.0.1:5353"}).err, HasSubstr("(rule no)"));
  flags_.clear();
  EXPECT_EQ(Run("probe fork 30", {"--pids", "100"}).out, "8\nok\n");
}

TEST_F(Service, ARouteThatStopsTheUserStopsTheirSandbox) {
  const auto rule = [this](const char* verb) {
    // Ahead of the local table, which has the mocks' address.
    return Execute({"ip", "rule", verb, "priority", "1", "uidrange",
                    absl::StrCat(kCallerId, "-", kCallerId), "to", kPublicIp, "prohibit"})
        .status;
  };
  Execute({"sh", "-c", "ip rule add priority 2 table local && ip rule del priority 0"});
  ASSERT_EQ(rule("add"), 0);
  EXPECT_NE(Run("curl -s ok.test", {"--allow", "ok.test"}).status, 0);
  EXPECT_THAT(Seen("http"), IsEmpty());
  ASSERT_EQ(rule("del"), 0);
  EXPECT_EQ(Run("curl -s ok.test", {"--allow", "ok.test"}).status, 0);
}

TEST_F(Service, ItGivesNoPortAndNoPriorityThatTheUserLacks) {
  EXPECT_THAT(Run("true", {"--publish", "81:8000"}).err, HasSubstr("port 81: Permission denied"));
  Words command = RunCommand({"sh", "-c", "nice; cat /proc/self/oom_score_adj"});
  command.insert(command.begin(), {"choom", "-n", "700", "--", "nice", "-n", "3"});
  EXPECT_EQ(AsCaller(command).out,
            absl::StrCat(std::min(19, getpriority(PRIO_PROCESS, 0) + 3), "\n700\n"));
}

TEST_F(Service, ItRefusesAReviewUnderGvisor) {
  UseTier("gvisor");
  if (IsSkipped()) return;
  const Outcome run = Run("touch made", {"--workspace-mode", "review"});
  EXPECT_EQ(run.status, 125);
  EXPECT_THAT(run.err, HasSubstr("or use sudo"));
}

TEST_F(Service, DoctorNamesUbuntusRestrictionOfUserNamespaces) {
  const auto with = [this](const char* setting) {
    return Execute({"unshare", "--mount", "sh", "-ec",
                    ("mount -t tmpfs tmpfs /proc/sys/kernel; echo $1 "
                     ">/proc/sys/kernel/apparmor_restrict_unprivileged_userns; exec setpriv "
                     "--reuid=4321 $0 doctor"),
                    PICKET_PROGRAM, setting})
        .out;
  };
  EXPECT_THAT(with("1"), HasSubstr("under nested_namespaces a browser"));
  EXPECT_THAT(with("0"), Not(HasSubstr("AppArmor")));
}

using Reload = Served;

TEST_F(Reload, ANewConfigurationTakesEffectUnderARunningSandbox) {
  StartService("");
  UseRules("- {id: no, on: exec, match: {program: touch}, action: deny}");
  const auto run = Start("echo up; " + Await("go") + "touch made; curl -s ok.test >/dev/null",
                         {"--allow", "ok.test", "--name", "across"});
  ASSERT_TRUE(run->Prints("up"));
  const std::string config = state_ + "/agent.yaml";
  const std::string first = Must(ReadFile(config));

  ASSERT_TRUE(ReplaceFile(config, first + "retension: {}", 0644).ok());
  EXPECT_THAT(Picket({"agent", "--check"}).err, HasSubstr("did you mean \"retention\""));
  kill(agent_->pid(), SIGHUP);
  ASSERT_TRUE(agent_->Says("the configuration stays as it was"));

  // The mocks have this port.
  ASSERT_TRUE(ReplaceFile(config, absl::StrCat(first, "metrics: ", kPublicIp, ":80"), 0644).ok());
  kill(agent_->pid(), SIGHUP);
  ASSERT_TRUE(agent_->Says("Address already in use"));

  ASSERT_TRUE(ReplaceFile(config, first + "metrics: 9464", 0644).ok());
  EXPECT_EQ(Picket({"agent", "--check"}).status, 0);
  kill(agent_->pid(), SIGHUP);
  EXPECT_TRUE(
      Eventually([this] { return Execute({"curl", "-fs", "127.0.0.1:9464/readyz"}).status == 0; }));
  EXPECT_EQ(AgentPid(), agent_->pid());
  EXPECT_THAT(AsNeighbour({"kill", "across"}).err, HasSubstr("you did not start"));

  workspace_.Write("go", "");
  const Outcome outcome = Finish(*run);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_FALSE(workspace_.Has("made"));
  EXPECT_EQ(Seen("http").size(), 1U);
  EXPECT_EQ(outcome.result["lost"], 0);
  EXPECT_EQ(Picket({"verify", "across"}).status, 0);
}

TEST_F(Reload, ItEndsAnAdmission) {
  StartService("");
  ASSERT_TRUE(ReplaceFile(state_ + "/agent.yaml", "admit: {users: root}", 0644).ok());
  kill(agent_->pid(), SIGHUP);
  EXPECT_TRUE(
      Eventually([this] { return absl::StrContains(Run("true").err, "does not admit you"); }));
}

TEST_F(Reload, ACheckNeedsNoRootAndNamesTheFault) {
  files_.Write("policies/team.yaml", "rules: [{id: a, on: exec, acton: deny}]");
  for (const auto& [text, fault] :
       {std::pair("admit: {users: [no-such-user]}", "a.yaml:1:17: this host has no user"),
        {"admit: {groups: no-such-group}", "this host has no group"},
        {"admit: {sandboxes: 5}", "admit needs users or groups"},
        {"metrics: everywhere", "it is not PORT or IP:PORT"},
        {"images: {size: lots}", "a.yaml:1:16"},
        {"containers: {policies: policies}", "team.yaml:1:27: unknown key"}}) {
    const Outcome check =
        AsCaller({PICKET_PROGRAM, "agent", "--check", "--config", files_.Write("a.yaml", text)});
    EXPECT_EQ(check.status, 1) << text;
    EXPECT_THAT(check.err, HasSubstr(fault));
  }
}

}  // namespace
}  // namespace picket
