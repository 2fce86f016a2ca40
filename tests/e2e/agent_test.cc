#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "audit/trail/node_key.h"
#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "tests/e2e/harness.h"

namespace picket {

namespace {

using Agent = EndToEnd;

TEST_F(Agent, TheTrailIsAChainFromStartToEnd) {
  const Outcome run = Run("cat /etc/hostname; true",
                          {"--name", "chained", "--label", "team=a=b", "--audit", "copy.jsonl"});
  EXPECT_EQ(workspace_.Read("copy.jsonl"), Must(ReadFile(TextOf(run.result, "trail"))));
  ExpectWholeChain(workspace_.PathOf("copy.jsonl"));
  EXPECT_EQ(run.Records("", "/sandbox", "chained").size(), run.trail.size());
  EXPECT_EQ(run.trail.front()["sensor"], NameIn(kHookSetNames, TestedHooks()));
  EXPECT_EQ(run.trail.front()["labels"]["team"], "a=b");
  EXPECT_EQ(run.trail.front()["strengths"].size(), run.trail.front()["policy"]["rules"].size());
  EXPECT_EQ(run.trail.back()["reason"], "exited");
  const std::vector<Json> execs = run.Records("exec");
  ASSERT_EQ(execs.size(), 2U);
  EXPECT_EQ(execs[1]["process"]["parent_id"], execs[0]["process"]["id"]);
  EXPECT_EQ(run.Records("fork").size(), 1U);
  EXPECT_EQ(run.Records("exit", "/status", 0).size(), 2U);
  EXPECT_EQ(run.Records("file", "/path", "/etc/hostname").at(0)["process"], execs[1]["process"]);
}

TEST_F(Agent, OnlyRepeatsThatMatchNoRuleAreFolded) {
  UseRules("- {id: watched, on: file, match: {path: /etc/group}, action: record}");
  const Outcome run = Run("probe open /etc/hosts 50; probe open /etc/group 50");
  EXPECT_EQ(run.Records("file", "/path", "/etc/hosts").size(), 1U);
  EXPECT_EQ(run.Records("exit", "/folded", 49).size(), 1U);
  EXPECT_EQ(run.Records("file", "/path", "/etc/group").size(), 50U);
}

TEST_F(Agent, SandboxesStartedTogetherShareOneAgentButNotTheirRules) {
  UseOwnState();
  workspace_.Write("file", "");
  std::vector<std::unique_ptr<Process>> runs;
  for (int i = 0; i < 6; ++i) {
    const std::string policy = files_.Write(
        absl::StrCat(i, ".yaml"),
        absl::StrCat("rules: [{id: own, on: exec, match: {args: word", i, "}, action: deny}]"));
    runs.push_back(
        Start("echo up; until test -e go; do sleep 0.1; done; for i in 0 1 2 3 4 5; do /bin/echo "
              "word$i; done; true",
              {"--policy", policy}));
  }
  for (const auto& run : runs) ASSERT_TRUE(run->Prints("up"));
  EXPECT_EQ(Words(absl::StrSplit(Picket({"ps", "--json"}).out, '\n', absl::SkipEmpty())).size(),
            runs.size());
  EXPECT_EQ(Execute({"/bin/echo", "word0"}).out, "word0\n");
  workspace_.Write("go", "");
  for (size_t i = 0; i < runs.size(); ++i) {
    const Outcome run = runs[i]->Wait();
    EXPECT_THAT(run.out, Not(HasSubstr(absl::StrCat("word", i))));
    EXPECT_THAT(run.err, HasSubstr("1 violation"));
  }
  EXPECT_TRUE(Eventually([this] { return !std::filesystem::exists(state_ + "/agent.sock"); }));
}

TEST_F(Agent, HeavyFloodsLoseOnlyWhatAGapCountsAndNeverTheVerdict) {
  UseOwnState();
  UseRules(
      "- {id: each, on: file, match: {path: /etc/hosts}, action: record}\n- {id: stop, on: exec, "
      "match: {program: touch}, action: kill}");
  const auto process = Start(
      "echo up; until test -e go; do sleep 0.05; done; probe open /etc/hosts 30000; touch stamp",
      {"--name", "flood"});
  ASSERT_TRUE(process->Prints("up"));
  const std::string cgroup = CgroupsOf("flood")[0];
  kill(AgentPid(), SIGSTOP);
  workspace_.Write("go", "");
  EXPECT_TRUE(Eventually([&cgroup] { return !std::filesystem::exists(cgroup); }));
  kill(AgentPid(), SIGCONT);
  const Outcome run = Finish(*process);
  EXPECT_FALSE(workspace_.Has("stamp"));
  EXPECT_EQ(run.Hit("stop")["verdict"], "kill");
  int64_t lost = 0;
  for (const Json& gap : run.Records("gap")) lost += NumberOf(gap, "lost");
  EXPECT_GT(lost, 0);
  EXPECT_EQ(run.result["lost"], lost);
  EXPECT_GE(lost + std::ssize(run.Records("file", "/rules", "each")), 30'000);
}

TEST_F(Agent, OnlyRootCanReachItsSocket) {
  const auto process = Start("echo up; sleep 600");
  ASSERT_TRUE(process->Prints("up"));
  EXPECT_EQ(AsCaller({PROBE_PROGRAM, "unix", state_ + "/agent.sock"}).out, "EACCES\n");
  EXPECT_EQ(Run("probe unix " + state_ + "/agent.sock; ls " + state_ + "/trails /sys/fs/bpf").out,
            "ENOENT\n");
}

TEST_F(Agent, ExportsMetrics) {
  SKIP_UNLESS(FindSystemProgram("curl") && FindSystemProgram("ip"), "needs curl and ip");
  UseOwnState();
  const Process agent(
      {"unshare", "--net", "sh", "-c", "ip link set lo up && exec \"$0\" agent --config \"$1\"",
       PICKET_PROGRAM, files_.Write("agent.yaml", "metrics: 127.0.0.1:9464")},
      "/", Environment());
  ASSERT_TRUE(agent.Says("serving"));
  UseRules("- {id: noted, on: exec, match: {program: sleep}, mode: audit, action: kill}");
  const auto process = Start("sleep 600");
  ASSERT_TRUE(process->Says("noted"));
  const std::string metrics = Execute({"nsenter", "--net", "--target", absl::StrCat(agent.pid()),
                                       "curl", "-s", "http://127.0.0.1:9464/metrics"})
                                  .out;
  for (const char* line :
       {"picket_sandboxes{tier=\"process\"} 1\n", "picket_events_total{type=\"exec\"} 2\n",
        "picket_events_lost_total 0\n",
        "picket_violations_total{action=\"kill\",mode=\"audit\",rule=\"noted\"} 1\n"}) {
    EXPECT_THAT(metrics, HasSubstr(line));
  }
  kill(process->pid(), SIGTERM);
  EXPECT_EQ(Finish(*process).result["violations"]["noted"], 1);
}

}  // namespace

}  // namespace picket
