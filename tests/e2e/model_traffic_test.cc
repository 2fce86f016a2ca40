// What the gateway records of a model's replies, and what rules and the token limit do to them.

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <string>

#include "tests/e2e/modelled.h"

namespace picket {
namespace {

using ::testing::AllOf;

struct ApiForm {
  std::string name;
  std::string request;  // the arguments of `ask`
  std::string tool;
  bool is_compressed = false;
};

void PrintTo(const ApiForm& form, std::ostream* out) { *out << form.name; }

class EachApi : public Modelled, public ::testing::WithParamInterface<ApiForm> {
 protected:
  Outcome Ask(const std::string& turn, const std::string& after = "") {
    Plan(absl::StrCat(R"({"turns": [)", turn, R"(], "gzip": )",
                      GetParam().is_compressed ? "true" : "false", "}"));
    return Run("ask " + GetParam().request + after);
  }
};

TEST_P(EachApi, ATurnIsRecordedWithItsTokensAndCalls) {
  UseModel();
  const Outcome run = Ask(R"(["make", "rm -r src"])");
  EXPECT_THAT(run.out, AllOf(HasSubstr("Let me see."), HasSubstr("r src"))) << run.err;
  EXPECT_THAT(Each(run, "model", "/model"), ElementsAre("mock"));
  EXPECT_THAT(Each(run, "model", "/input_tokens"), ElementsAre(100));
  EXPECT_THAT(Each(run, "model", "/output_tokens"), ElementsAre(7));
  EXPECT_THAT(Each(run, "model", "/cached_tokens"), ElementsAre(20));
  EXPECT_THAT(Each(run, "tool", "/name"), ElementsAre(GetParam().tool, GetParam().tool));
  EXPECT_THAT(Json(Each(run, "tool", "/input")).dump(),
              AllOf(HasSubstr("\"make\""), HasSubstr("\"rm -r src\"")));
  EXPECT_THAT(Each(run, "tool", "/verdict"), ElementsAre("allow", "allow"));
  EXPECT_THAT(run.Records("gap"), IsEmpty());
  EXPECT_THAT(Json(run.trail).dump(), Not(::testing::ContainsRegex("private words|Let me see")));
}

TEST_P(EachApi, ADeniedCallBecomesTextAndTheOthersPass) {
  UseModel(kNoRemoval);
  const Outcome run = Ask(R"(["rm -r src", "make the others"])");
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, AllOf(HasSubstr("Let me see."), HasSubstr("(rule no-rm): Keep it."),
                             HasSubstr("others"), Not(HasSubstr("src"))));
  EXPECT_THAT(Each(run, "tool", "/outcome"), ElementsAre("refused", "happened"));
  ExpectReplayAgrees(run);
}

TEST_P(EachApi, TheTokenLimitEndsTheRun) {
  UseModel("limits: {tokens: 150}\n", "none");
  const Outcome run =
      Ask(R"(["make"])", " && touch within; ask " + GetParam().request + "; sleep 60; touch past");
  EXPECT_EQ(run.status, 137) << run.err;
  EXPECT_EQ(run.result["limit"], "tokens");
  EXPECT_TRUE(workspace_.Has("within"));
  EXPECT_FALSE(workspace_.Has("past"));
}

constexpr const char* kStreamed = R"( '"stream": true,')";
constexpr const char* kStreamedChat =
    R"( '"stream": true, "stream_options": {"include_usage": true},')";

INSTANTIATE_TEST_SUITE_P(
    , EachApi,
    ::testing::Values(
        ApiForm{"Messages", "/v1/messages ''", "Bash"},
        ApiForm{"MessagesStreamed", absl::StrCat("/v1/messages", kStreamed), "Bash"},
        ApiForm{"MessagesCompressed", absl::StrCat("/v1/messages", kStreamed, " --compressed"),
                "Bash", true},
        ApiForm{"MessagesOnHttp2", absl::StrCat(":8443/v1/messages", kStreamed), "Bash"},
        ApiForm{"Responses", "/v1/responses '' --compressed", "exec_command", true},
        ApiForm{"ResponsesStreamed", absl::StrCat("/v1/responses", kStreamed), "exec_command"},
        ApiForm{"Chat", "/v1/chat/completions ''", "shell"},
        ApiForm{"ChatStreamed", absl::StrCat("/v1/chat/completions", kStreamedChat), "shell"},
        ApiForm{"Gemini", "/v1beta/models/g:generateContent ''", "run_shell_command"},
        ApiForm{"GeminiStreamed", "'/v1beta/models/g:streamGenerateContent?alt=sse' ''",
                "run_shell_command"},
        ApiForm{"GeminiAsAList", "/v1beta/models/g:streamGenerateContent ''", "run_shell_command"}),
    [](const auto& form) { return form.param.name; });

using ModelTraffic = Modelled;

TEST_F(ModelTraffic, TextStreamsWhileACallIsStillHeld) {
  UseModel(kNoRemoval);
  // The mock sends nothing after the text's three events until it is released.
  Plan(R"({"pause_after": 3})");
  const Outcome run =
      Run(absl::StrCat("ask /v1/messages", kStreamed,
                       " -N >reply & until grep -q 'Let me see' reply; do sleep 0.05; done; grep "
                       "-c tool_use reply; curl -s ok.test/release; wait; grep -c Bash reply"));
  EXPECT_EQ(run.out, "0\n1\n");
}

TEST_F(ModelTraffic, ALimitCountsAStreamThatDidNotAskForItsUsage) {
  UseModel("limits: {tokens: 1000}\n");
  const Outcome run = Run(absl::StrCat("ask /v1/chat/completions", kStreamed));
  EXPECT_THAT(run.out, AllOf(HasSubstr("[DONE]"), Not(HasSubstr("prompt_tokens"))));
  EXPECT_THAT(Each(run, "model", "/total_tokens"), ElementsAre(107));
}

TEST_F(ModelTraffic, WhatCannotBeReadIsAGapAndIsRefusedWhereARuleOrALimitNeedsIt) {
  Plan(R"({"raw": "data: {\"type\": \"content_block_start\", rm -r src\n\n"})");
  UseModel();
  const Outcome passed = Run("ask /v1/messages ''");
  EXPECT_THAT(passed.out, HasSubstr("rm -r src"));
  EXPECT_EQ(passed.Records("gap").size(), 1);
  for (const char* policy : {kNoRemoval, "limits: {tokens: 1000}\n"}) {
    UseModel(policy);
    const Outcome refused =
        Run("ask /v1/messages ''; ask /v1/messages broken; ask /v1/messages/batches ''");
    EXPECT_THAT(refused.out, Not(HasSubstr("src")));
    EXPECT_EQ(refused.Records("gap").size(), 3);
    EXPECT_EQ(refused.result["violations"], Json({{"picket:bad-request", 3}}));
  }
  EXPECT_EQ(Seen("model").size(), 3);
}

TEST_F(ModelTraffic, FullKeepsTheTextsAndNeitherKeepsASecret) {
  variables_.emplace_back("KEY=real-0123456789");
  Plan(R"({"turns": [["echo tool-$((6 * 7)) # real-0123456789"]]})");
  const std::string secret = "secrets: {KEY: {hosts: [ok.test]}}\n";
  UseModel(secret, "full");
  const Outcome full = Run("agent");
  EXPECT_THAT(Each(full, "model", "/reply"), ElementsAre("Let me see.", "it printed tool-42"));
  EXPECT_THAT(Each(full, "model", "/prompt/0/text")[0], "private words");
  EXPECT_THAT(Each(full, "tool_result", "/text"), ElementsAre("tool-42\n"));
  UseModel(secret);
  const Outcome calls = Run("agent");
  EXPECT_THAT(Each(calls, "tool_result", "/bytes"), ElementsAre(8));
  EXPECT_THAT(Json(calls.trail).dump(), Not(::testing::ContainsRegex("private words|tool-42")));
  for (const Outcome* run : {&full, &calls})
    EXPECT_THAT(Json(run->Records("tool")).dump(),
                AllOf(HasSubstr("echo tool-"), Not(HasSubstr("real-0123456789"))));
  UseModel("", "none");
  const Outcome none = Run("agent");
  EXPECT_THAT(none.Records("model"), IsEmpty());
  EXPECT_THAT(none.Records("tool"), IsEmpty());
}

TEST_F(ModelTraffic, ALongInputIsJudgedWholeAndRecordedCut) {
  UseModel("rules: [{id: late, on: tool, match: {input: '*needle'}, action: deny}]\n");
  Plan(Json{{"turns", {{std::string(100'000, 'x') + "needle"}}}}.dump());
  const Outcome run = Run("agent");
  EXPECT_THAT(run.out, HasSubstr("rule late"));
  EXPECT_EQ(run.Hit("late")["input_cut"], true);
  EXPECT_LT(run.Hit("late").dump().size(), 5000);
  ExpectReplayAgrees(run);
}

TEST_F(ModelTraffic, AnMcpCallIsJudgedBeforeTheServerGetsIt) {
  UseModel(
      "rules: [{id: only-lookup, on: tool, match: {mcp: true}, except: {name: lookup}, action: "
      "deny}]\n");
  const Outcome run = Run(
      R"(for name in lookup erase; do curl -s https://api.test/mcp -H 'Content-Type: application/json' \
    -d "{\"jsonrpc\": \"2.0\", \"id\": 5, \"method\": \"tools/call\", \"params\": {\"name\": \"$name\", \"arguments\": {\"key\": \"k\"}}}"; echo; done)");
  EXPECT_THAT(Seen("mcp", "/name"), ElementsAre("lookup"));
  ASSERT_EQ(run.Lines().size(), 2) << run.err;
  EXPECT_EQ(run.Lines()[1]["id"], 5);
  EXPECT_EQ(run.Lines()[1]["result"]["isError"], true);
  EXPECT_THAT(Each(run, "tool", "/input/key"), ElementsAre("k", "k"));
  ExpectReplayAgrees(run);
}

TEST_F(ModelTraffic, ToolRulesMarkCountAndKill) {
  UseModel(R"(rules:
  - {id: fetched, on: tool, match: {input: 'echo web*'}, action: alert, mark: browsed}
  - {id: no-touch, on: exec, match: {program: touch, marked: browsed}, action: deny}
  - {id: too-many, on: tool, match: {name: Bash}, rate: {count: 3, per: 1h}, action: kill}
)");
  Plan(R"({"turns": [["touch before"], ["echo web"], ["touch after"], ["mkdir fourth"]]})");
  const Outcome run = Run("agent; sleep 60");
  EXPECT_EQ(run.status, 137) << run.err;
  EXPECT_EQ(run.result["rule"], "too-many");
  EXPECT_TRUE(workspace_.Has("before"));
  EXPECT_FALSE(workspace_.Has("after"));
  EXPECT_FALSE(workspace_.Has("fourth"));
  ExpectReplayAgrees(run);
}

TEST_F(ModelTraffic, TheShippedRuleFreezesAnAgentInALoop) {
  UseOwnState();
  UseModel("extends: [picket:pack/loops]\n");
  Plan(R"({"turns": [["echo again >>count"]], "forever": true})");
  const auto process = Start("agent", {"--name", "looping"});
  ASSERT_TRUE(process->Says("frozen"));
  EXPECT_EQ(workspace_.Read("count").size(), 20 * strlen("again\n"));
  Picket({"kill", "looping"});
  EXPECT_EQ(Finish(*process).Hit("loop-same-call")["repeats"], 20);
}

TEST_F(ModelTraffic, ANewToolRuleIsReplayedOrSaidToBeUnknown) {
  Plan(R"({"turns": [["rm -f absent"]]})");
  const std::string next = files_.Write(
      "next.yaml", absl::StrCat("egress: [{host: model.test, model: true}]\n", kNoRemoval));
  UseModel();
  Run("agent");
  EXPECT_THAT(Picket({"replay", "--policy", next, "last"}).out,
              AllOf(HasSubstr("no-rm"), HasSubstr("rm -f absent")));
  UseModel("", "none");
  Run("agent");
  const Outcome unknown = Picket({"replay", "--policy", next, "last"});
  EXPECT_EQ(unknown.status, 1);
  EXPECT_THAT(unknown.out, HasSubstr("unknown"));
}

class CallsOnEachTier : public Modelled, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    Modelled::SetUp();
    UseTier(GetParam());
  }
};
ON_EACH_LINUX_TIER(CallsOnEachTier);

TEST_P(CallsOnEachTier, AnExecCarriesItsCallAndWhatNoCallExplainsIsShown) {
  UseModel("rules: [{id: no-id, on: exec, match: {program: id}, action: alert}]\n");
  workspace_.Write("build.sh", "touch built; id");
  Plan(R"({"turns": [["sh build.sh", "mkdir other"], ["touch twin", "touch twin"]]})");
  const Outcome run = Run("agent 'mkfifo implant'");
  const std::vector<Json> calls = Each(run, "tool", "/id");
  ASSERT_EQ(calls.size(), 4) << run.err;
  EXPECT_EQ(run.Records("exec", "/args", "built").at(0)["tool_call"], calls[0]);
  EXPECT_EQ(run.Records("exec", "/args", "built").at(0)["tool_link"], "ancestor");
  EXPECT_EQ(run.Records("exec", "/args", "mkdir other").at(0)["tool_call"], calls[1]);
  EXPECT_EQ(run.Records("exec", "/args", "mkdir other").at(0)["tool_link"], "command");
  EXPECT_FALSE(run.Records("exec", "/args", "touch twin").at(0).contains("tool_call"));
  EXPECT_FALSE(run.Records("exec", "/args", "implant").at(0).contains("tool_call"));
  EXPECT_THAT(
      Picket({"log", "--unexplained", "last"}).out,
      AllOf(HasSubstr("mkfifo implant"), Not(::testing::ContainsRegex("built|other|twin"))));
  EXPECT_THAT(Picket({"log", "--tool-call", calls[0], "last"}).out,
              AllOf(HasSubstr("/built"), Not(HasSubstr("other"))));
  EXPECT_THAT(Picket({"log", "--tree", "last"}).out, HasSubstr(calls[1].get<std::string>()));
  for (const Json& event : Picket({"export", "last"}).Lines()) {
    if (absl::StrContains(event.dump(), "/built"))
      EXPECT_THAT(event.dump(), HasSubstr(calls[0].get<std::string>()));
  }
}

TEST_F(ModelTraffic, PosingAsHousekeepingHidesNoChangeOrConnection) {
  UseModel();
  Plan(R"({"turns": [["true"]]})");
  Run("agent 'touch implant ~/.bashrc; curl -s ok.test # /shell-snapshots/'");
  EXPECT_THAT(Picket({"log", "--unexplained", "last"}).out,
              AllOf(HasSubstr("/implant"), HasSubstr("/.bashrc"), HasSubstr("connect ok.test")));
}

TEST_F(ModelTraffic, WhyNamesTheCallBehindADenialAndTheExceptionThatAllowsOne) {
  UseModel(absl::StrCat(kNoRemoval));
  Plan(R"({"turns": [["curl -s no.test"], ["rm -f this"]]})");
  Run("agent");
  EXPECT_THAT(Picket({"why", "last"}).out,
              AllOf(HasSubstr("Bash: curl -s no.test (call_"),
                    ::testing::ContainsRegex("exceptions: .*input: .?rm -f this")));
  EXPECT_EQ(Picket({"learn", "last"}).status, 0);
}

}  // namespace
}  // namespace picket
