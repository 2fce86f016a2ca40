// The agent dies, or is replaced, while sandboxes run.

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <memory>
#include <set>
#include <string>

#include "audit/trail/state_folder.h"
#include "base/files.h"
#include "control/cgroup_tree.h"
#include "tests/e2e/groups.h"
#include "tests/e2e/harness.h"

namespace picket {
namespace {

class Recovery : public EndToEnd {
 protected:
  void SetUp() override {
    EndToEnd::SetUp();
    UseOwnState();
    UseRules(
        "- {id: no, on: exec, match: {program: touch}, action: deny}\n- {id: die, on: exec, match: "
        "{program: mkdir}, action: kill}");
  }

  std::unique_ptr<Process> StartAgent() const {
    auto agent = std::make_unique<Process>(Words{PICKET_PROGRAM, "agent"}, "/", Environment());
    EXPECT_TRUE(agent->Says("serving"));
    return agent;
  }

  Json SensorNote() const { return Json::parse(Must(ReadFile(state_ + "/sensor.json"))); }
};

TEST_F(Recovery, WithNoAgentRulesHoldAndTheNextOneContinuesTheTrail) {
  const auto process = Start("/bin/touch early; sleep 600 & echo up; " + Await("go") +
                                 "/bin/touch stamp; mkdir made; echo >after",
                             {"--name", "bereft"});
  ASSERT_TRUE(process->Says("rule no"));
  ASSERT_TRUE(process->Prints("up"));
  const std::string cgroup = CgroupsOf("bereft")[0];
  // The notice comes before the record is written.
  ASSERT_TRUE(Eventually(
      [this] { return !Picket({"log", "bereft", "--json", "--rule", "no"}).out.empty(); }));
  // Stopped, the supervisor starts no other.
  kill(Supervisor(), SIGSTOP);
  kill(AgentPid(), SIGKILL);
  workspace_.Write("go", "");
  EXPECT_TRUE(Eventually([&cgroup] {
    return std::ranges::count(Must(ReadFile(cgroup + "/cgroup.procs")), '\n') == 2;
  }));
  kill(Supervisor(), SIGCONT);
  const Outcome run = Finish(*process);
  EXPECT_THAT(ListFolder(workspace_.path()), ElementsAre("go"));
  EXPECT_FALSE(std::filesystem::exists(cgroup));
  EXPECT_EQ(run.result["rule"], "die");
  EXPECT_EQ(run.result["violations"], Json({{"no", 2}, {"die", 1}}));
  EXPECT_EQ(run.Hit("die")["process"]["parent"], RealPath("/bin/sh").value_or(""));
  EXPECT_EQ(run.Records("agent").size(), 1U);
  ExpectWholeChain(TextOf(run.result, "trail"));
}
RUN_TEST_IN(Recovery, WithNoAgentRulesHoldAndTheNextOneContinuesTheTrail, kGuest61Tracepoints,
            kGuest612Lsm);

TEST_F(Recovery, NoEventIsLostOrDoubledUnlessAGapSaysSo) {
  UsePolicy("trail: {detail: full}");
  const auto process = Start(
      "i=0; until [ -e stop ]; do i=$((i + 1)); true <absent-$i; [ $((i % 20)) = 0 ] && sleep "
      "0.01; done 2>/dev/null; echo $i",
      {"--name", "busy"});
  const auto has_taken_over = [this](size_t times) {
    const std::vector<std::string> trails = StateFolder(state_).ReadableTrails();
    const Words stints = absl::StrSplit(trails.empty() ? "" : Must(ReadFile(trails[0], 1 << 30)),
                                        R"("type":"agent")");
    return stints.size() > times && absl::StrContains(stints.back(), "/absent-");
  };
  for (size_t deaths = 0; deaths < 3; ++deaths) {
    ASSERT_TRUE(Eventually([&] { return has_taken_over(deaths); }));
    kill(AgentPid(), SIGKILL);
  }
  workspace_.Write("stop", "");
  const Outcome run = Finish(*process);
  std::multiset<std::string> seen;
  for (const Json& record : run.Records("file", "/exists", false)) {
    if (absl::StrContains(TextOf(record, "path"), "/absent-")) seen.insert(TextOf(record, "path"));
  }
  const auto distinct = std::ssize(std::set(seen.begin(), seen.end()));
  EXPECT_LE(std::stoi(run.out) - distinct, NumberOf(run.result, "lost"));
  EXPECT_LE(std::ssize(seen) - distinct, std::ssize(run.Records("gap")));
  EXPECT_EQ(run.status, 0);
  ExpectWholeChain(TextOf(run.result, "trail"));
}

TEST_F(Recovery, AnOperatorCanKillWhileTheAgentIsAway) {
  const auto process = Start("echo up; sleep 600", {"--name", "doomed"});
  ASSERT_TRUE(process->Prints("up"));
  kill(AgentPid(), SIGKILL);
  EXPECT_EQ(Picket({"kill", "doomed"}).status, 0);
  EXPECT_EQ(Finish(*process).result["reason"], "operator");
}

TEST_F(Recovery, WhereNoAgentCanStartItIsFrozenAndItsTimeLimitStillFires) {
  const auto process = Start("echo up; sleep 600", {"--name", "alone", "--timeout", "5s"});
  ASSERT_TRUE(process->Prints("up"));
  ASSERT_TRUE(
      Eventually([this] { return absl::StrContains(Picket({"log", "alone"}).out, "exec sh"); }));
  files_.Write("state/agent.yaml", "broken: yes");
  kill(AgentPid(), SIGKILL);
  const Outcome run = Finish(*process);
  EXPECT_EQ(run.status, 124);
  EXPECT_THAT(run.err, HasSubstr("frozen until an agent starts"));

  // The next agent finishes the trail, past a line that the last one tore.
  const std::string trail = TextOf(run.result, "trail");
  std::ofstream(trail, std::ios::app) << R"({"v":1,"se)";
  UseOwnState();
  EXPECT_EQ(Run("true", {"--name", "alone"}).status, 0);
  ExpectWholeChain(trail);
  EXPECT_THAT(Picket({"log", trail}).out, ::testing::ContainsRegex("exec sh.*GAP.*the agent died"));
}

TEST_F(Recovery, ReplacingTheAgentLeavesNoUnguardedMomentAndNoGap) {
  std::filesystem::create_symlink("/bin/touch", workspace_.PathOf("touch"));
  const auto process = Start(
      "echo up; i=0; until [ -e stop ]; do ./touch stamp; i=$((i + 1)); sleep 0.02; done "
      "2>/dev/null; echo $i >count");

  ASSERT_TRUE(process->Says("rule no"));
  // To the agents that follow, the sensor is now another build's.
  Json note = SensorNote();
  note["build"] = "older";
  files_.Write("state/sensor.json", note.dump());

  const auto first = StartAgent();
  EXPECT_THAT(Picket({"agent"}).err, HasSubstr("started by hand; stop it first"));
  kill(first->pid(), SIGTERM);
  EXPECT_EQ(first->Wait().status, 0);
  const auto second = StartAgent();
  workspace_.Write("stop", "");
  const Outcome run = Finish(*process);
  EXPECT_FALSE(workspace_.Has("stamp"));
  EXPECT_THAT(run.Records("gap"), IsEmpty());
  EXPECT_EQ(run.Records("exec", "/rules", "no").size(), run.result["violations"]["no"]);
  EXPECT_EQ(run.result["violations"]["no"], std::stoi(workspace_.Read("count")));
  ExpectWholeChain(TextOf(run.result, "trail"));

  EXPECT_EQ(SensorNote()["ids"], note["ids"]);
  EXPECT_EQ(Run("mkdir made").result["rule"], "die");
  EXPECT_NE(SensorNote()["ids"], note["ids"]);
}

}  // namespace

}  // namespace picket
