// The real agents' tool calls, against the mock model and a mock MCP server.

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <unistd.h>

#include <string>

#include "base/child.h"
#include "base/files.h"
#include "tests/e2e/modelled.h"

namespace picket {
namespace {

struct CallingAgent {
  std::string name;
  Words command;
  std::string key;
  std::string mcp_call;  // as the model would ask for it, with % for the tool
  bool uses_socket = false;
};

void PrintTo(const CallingAgent& agent, std::ostream* out) { *out << agent.name; }

class HeavyCalls : public Modelled, public ::testing::WithParamInterface<CallingAgent> {
 protected:
  static constexpr const char* kPrograms = "/opt/picket/agents/node_modules/.bin/";

  void SetUp() override {
    Modelled::SetUp();
    SKIP_UNLESS(access(kPrograms, F_OK) == 0, "needs scripts/install-agents");
    UseTier("container");
    UseOwnState();
    variables_.push_back(GetParam().key + "=real-0123456789");
    files_.Write("home/.gemini/settings.json",
                 R"({"mcpServers": {"store": {"httpUrl": "https://api.test/mcp"}}})");
  }

  Outcome RunAgent(const std::string& plan, const std::string& policy) {
    Plan(
        absl::StrCat("{", plan, R"(, "socket": )", GetParam().uses_socket ? "true" : "false", "}"));
    Words command = GetParam().command;
    UsePolicy(absl::StrCat("extends: [picket:agent/", command[0],
                           "]\negress: [{host: api.test, mcp: true}]\n", policy));
    command[0].insert(0, kPrograms);
    return RunDirectly(
        command,
        {"--env", "GEMINI_CLI_TRUST_WORKSPACE=true", "--env",
         "PATH=" + ParentOf(FindSystemProgram("node").value_or("/usr/bin/node")) + ":/usr/bin"});
  }
};

TEST_P(HeavyCalls, ParallelCallsAreJoinedToTheirProcessesAndADeniedOneNeverRuns) {
  workspace_.Write("kept", "");
  const Outcome run = RunAgent(
      R"j("turns": [["touch first", "mkdir second && echo tool-$((6 * 7))", "rm kept"], ["rm kept"]])j",
      kNoRemoval);
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_TRUE(workspace_.Has("kept"));
  EXPECT_THAT(run.out, HasSubstr("(rule no-rm): Keep it."));
  EXPECT_THAT(run.Records("exec", "/args", "kept"), IsEmpty());
  const std::vector<Json> calls = Each(run, "tool", "/id");
  ASSERT_GE(calls.size(), 3) << run.err;
  EXPECT_EQ(run.Records("exec", "/args", "first").at(0)["tool_call"], calls[0]);
  EXPECT_EQ(run.Records("exec", "/args", "second").at(0)["tool_call"], calls[1]);
  EXPECT_EQ(run.Records("exec", "/args", "second").at(0)["tool_link"], "ancestor");
  EXPECT_EQ(run.Records("tool_result").size(), 2);
  EXPECT_THAT(run.Records("gap"), IsEmpty());
  EXPECT_EQ(Picket({"log", "--unexplained", "last"}).out, "");
  EXPECT_EQ(std::ranges::count(Seen("model", "/path"), "socket") > 0, GetParam().uses_socket);
  ExpectReplayAgrees(run);
}

TEST_P(HeavyCalls, AnMcpToolIsRecordedAndJudgedAtItsServer) {
  const auto call = [](const char* tool) {
    return absl::StrReplaceAll(GetParam().mcp_call, {{"%", tool}});
  };
  const Outcome run =
      RunAgent(absl::StrCat(R"("turns": [[)", call("erase"), "], [", call("lookup"), "]]"),
               "rules: [{id: only-lookup, on: tool, match: {mcp: true}, except: {name: lookup}, "
               "action: deny}]");
  EXPECT_THAT(run.out, HasSubstr("it printed tool-77")) << run.err;
  EXPECT_THAT(Seen("mcp", "/name"), ElementsAre("lookup"));
  EXPECT_EQ(run.Hit("only-lookup")["name"], "erase");
  EXPECT_EQ(run.Records("tool", "/mcp", true).size(), 2);
  EXPECT_THAT(absl::StrJoin(Seen("model", "/body"), ""), HasSubstr("rule only-lookup"));
}

TEST_P(HeavyCalls, TheTokenLimitEndsARunaway) {
  const Outcome run =
      RunAgent(R"("turns": [["echo again >>count"]], "forever": true, "tokens": 1000)",
               "limits: {tokens: 3500}");
  EXPECT_EQ(run.status, 137) << run.err;
  EXPECT_EQ(run.result["limit"], "tokens");
  EXPECT_THAT(workspace_.Read("count"), ::testing::MatchesRegex("(again\n){2,3}"));
}

const Words kCodex = {"codex",
                      "exec",
                      "--skip-git-repo-check",
                      "--dangerously-bypass-approvals-and-sandbox",
                      "-c",
                      R"(mcp_servers.store={url="https://api.test/mcp", required=true})",
                      "go"};
constexpr const char* kCodexCall = R"(["%", {"key": "k"}, "mcp__store"])";

INSTANTIATE_TEST_SUITE_P(
    , HeavyCalls,
    ::testing::Values(
        CallingAgent{
            "claude",
            {"claude", "-p", "--mcp-config",
             R"({"mcpServers": {"store": {"type": "http", "url": "https://api.test/mcp"}}})",
             "--dangerously-skip-permissions", "go"},
            "ANTHROPIC_API_KEY",
            R"(["mcp__store__%", {"key": "k"}])"},
        CallingAgent{"codex", kCodex, "OPENAI_API_KEY", kCodexCall},
        CallingAgent{"codex_socket", kCodex, "OPENAI_API_KEY", kCodexCall, true},
        CallingAgent{
            "gemini",
            {"gemini", "--yolo", "--skip-trust", "--model", "gemini-2.5-flash", "-p", "go"},
            "GEMINI_API_KEY",
            R"(["mcp_store_%", {"key": "k"}])"}),
    [](const auto& agent) { return agent.param.name; });

}  // namespace
}  // namespace picket
