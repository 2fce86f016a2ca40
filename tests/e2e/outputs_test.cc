#include <csignal>
#include <memory>
#include <string>

#include "agent/webhook.h"
#include "base/files.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

class AgentOutputs : public Networked {
 protected:
  std::unique_ptr<Process> StartAgent(const std::string& outputs) {
    UseOwnState(absl::StrCat("metrics: 9464\noutputs: ", outputs));
    UseRules("- {id: who, on: exec, match: {program: id}}");
    auto agent = std::make_unique<Process>(Words{PICKET_PROGRAM, "agent"}, "/", Environment());
    EXPECT_TRUE(agent->Says("picket: "));
    return agent;
  }
};

TEST_F(AgentOutputs, RecordsReachStdoutSyslogAndAWebhookThatFailsAtFirst) {
  Process sinks({"python3", TESTS_FOLDER "/mocks/sinks.py"}, files_.path(), Environment());
  ASSERT_TRUE(sinks.Prints("ready"));
  const auto agent = StartAgent(absl::StrCat(
      "{stdout: all, webhook: 'http://127.0.0.1:8099/hook', syslog: {records: violations, socket: ",
      files_.PathOf("log"), "}}"));
  const Outcome run = Run("id");
  kill(agent->pid(), SIGTERM);
  EXPECT_EQ(agent->Wait().out, Must(ReadFile(TextOf(run.result, "trail"))));
  EXPECT_EQ(Json::parse(files_.Read("posted")), run.Hit("who"));
  const std::string logged = files_.Read("logged");
  EXPECT_EQ(logged, "<28>picket: " + files_.Read("posted"));
}

TEST_F(AgentOutputs, AWebhookIsNotTriedAgainBeforeItsRetryAfter) {
  Process sinks({"python3", TESTS_FOLDER "/mocks/sinks.py"}, files_.path(), Environment());
  ASSERT_TRUE(sinks.Prints("ready"));
  EXPECT_TRUE(PostToWebhook("http://127.0.0.1:8099/busy", "{}").ok());
  EXPECT_EQ(files_.Read("answered"), "429\n204\n");
}

TEST_F(AgentOutputs, AWebhookThatRefusesForGoodIsNotTriedAgain) {
  Process sinks({"python3", TESTS_FOLDER "/mocks/sinks.py"}, files_.path(), Environment());
  ASSERT_TRUE(sinks.Prints("ready"));
  EXPECT_EQ(PostToWebhook("http://127.0.0.1:8099/missing", "{}").message(),
            "the server answered with status 404");
  EXPECT_EQ(files_.Read("answered"), "404\n");
}

TEST_F(AgentOutputs, AWebhookIsReachedThroughTheEnvironmentsProxy) {
  Process sinks({"python3", TESTS_FOLDER "/mocks/sinks.py"}, files_.path(), Environment());
  ASSERT_TRUE(sinks.Prints("ready"));
  variables_.push_back("http_proxy=http://127.0.0.1:8099");
  // Nothing listens on this port, so only the proxy can take the record.
  const auto agent = StartAgent("{webhook: 'http://127.0.0.1:8098/hook'}");
  const Outcome run = Run("id");
  kill(agent->pid(), SIGTERM);
  agent->Wait();
  EXPECT_EQ(Json::parse(files_.Read("posted")), run.Hit("who"));
}

TEST_F(AgentOutputs, AFullQueueDropsAndCountsButTheTrailIsWhole) {
  const auto agent = StartAgent("{webhook: 'http://127.0.0.1:8099/nobody'}");
  const Outcome run =
      Run("long=$(printf %030000d 0); for i in $(seq 400); do id $long 2>/dev/null; done");
  EXPECT_EQ(run.result["violations"]["who"], 400);
  EXPECT_THAT(
      Execute({"curl", "-s", "127.0.0.1:9464/metrics"}).out,
      ::testing::ContainsRegex("picket_output_dropped_total.output=.webhook.. 1[0-9][0-9]"));
}

}  // namespace
}  // namespace picket
