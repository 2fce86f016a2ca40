#include <absl/strings/str_split.h>

#include <csignal>
#include <filesystem>
#include <memory>
#include <string>

#include "base/files.h"
#include "tests/e2e/networked.h"

namespace picket {
namespace {

class AgentOutputs : public Networked {
 protected:
  void SetUp() override {
    Networked::SetUp();
    if (IsSkipped()) return;
    UseRules(
        "- {id: who, on: exec, match: {program: id}, severity: high, reason: It asks., tags: "
        "[recon]}");
    sinks_.emplace(Words{"python3", TESTS_FOLDER "/mocks/sinks.py", "127.0.0.1", Mocks().path()},
                   files_.path(), Environment());
    ASSERT_TRUE(sinks_->Prints("ready"));
  }

  void StartAgent(const std::string& outputs) {
    UseOwnState(absl::StrCat("metrics: 9464\noutputs: ", outputs));
    RestartAgent();
  }
  void RestartAgent() {
    agent_.emplace(Words{PICKET_PROGRAM, "agent"}, "/", Environment());
    EXPECT_TRUE(agent_->Says("is serving"));
  }
  Outcome EndAgent(int signal = SIGTERM) {
    kill(agent_->pid(), signal);
    return agent_->Wait();
  }

  static std::string Url(const std::string& path) { return "'http://127.0.0.1:8099" + path + "'"; }
  std::string Got(const std::string& file) const {
    return files_.Has(file) ? files_.Read(file) : "";
  }
  bool Gets(const std::string& file, const std::string& text) const {
    return Eventually([&] { return absl::StrContains(Got(file), text); });
  }
  bool Measures(const std::string& pattern) const {
    return Eventually([&] {
      return ::testing::Value(Execute({"curl", "-s", "127.0.0.1:9464/metrics"}).out,
                              ::testing::ContainsRegex(pattern));
    });
  }
  static std::string TrailOf(const Outcome& run) {
    return Must(ReadFile(TextOf(run.result, "trail"), 1 << 30));
  }

  std::optional<Process> sinks_;
  std::optional<Process> agent_;
};

TEST_F(AgentOutputs, RecordsReachStdoutSyslogAndAWebhookThatFailsAtFirst) {
  StartAgent(absl::StrCat("{stdout: all, webhook: ", Url("/hook"),
                          ", syslog: {records: violations, socket: ", files_.PathOf("log"), "}}"));
  const Outcome run = Run("id", {"--label", "team=red"});
  EXPECT_EQ(EndAgent().out, TrailOf(run));
  const Json alert = Json::parse(Got("posted"));
  EXPECT_EQ(alert, run.Hit("who"));
  EXPECT_EQ(Got("logged"), "<28>picket: " + Got("posted"));
  Json expected = alert;
  expected.update({{"severity", "high"},
                   {"reason", "It asks."},
                   {"tags", Json::array({"recon"})},
                   {"labels", {{"team", "red"}}},
                   {"node", run.trail[0]["host"]},
                   {"caller", run.trail[0]["caller"]}});
  EXPECT_EQ(alert, expected);
}

TEST_F(AgentOutputs, AWebhookIsNotTriedAgainBeforeItsRetryAfter) {
  StartAgent("{webhook: " + Url("/busy") + "}");
  Run("id");
  EXPECT_TRUE(Gets("answered", "204"));
  EXPECT_EQ(Got("answered"), "429\n204\n");
}

TEST_F(AgentOutputs, AWebhookThatRefusesForGoodIsNotTriedAgain) {
  StartAgent("{webhook: " + Url("/missing") + "}");
  Run("id");
  EXPECT_TRUE(Measures("picket_output_dropped_total.output=.webhook.. 1"));
  EXPECT_THAT(EndAgent().err, HasSubstr("the server answered with status 404"));
  EXPECT_EQ(Got("answered"), "404\n");
}

TEST_F(AgentOutputs, ARedirectIsNoDelivery) {
  StartAgent("{webhook: " + Url("/moved") + "}");
  Run("id");
  EXPECT_TRUE(Gets("answered", "302\n302\n"));
  EndAgent(SIGKILL);
}

TEST_F(AgentOutputs, AWebhookIsReachedThroughTheEnvironmentsProxyWithItsHeaders) {
  variables_.insert(variables_.end(), {"http_proxy=http://127.0.0.1:8099", "TOKEN=s3\n"});
  // Nothing listens on this port, so only the proxy can take the record.
  StartAgent(
      "{webhook: {url: 'http://127.0.0.1:8098/hook', format: ocsf, headers: {Authorization: "
      "'Bearer ${TOKEN}'}}}");
  // Only the agent has the token.
  variables_.pop_back();
  const Outcome run = Run("id");
  EndAgent();
  Json event = Json::parse(Got("posted"));
  EXPECT_EQ(event["unmapped"], run.Hit("who"));
  EXPECT_EQ(event["severity_id"], 4);
  EXPECT_EQ(event["device"]["hostname"], run.trail[0]["host"]);
  EXPECT_THAT(Got("authorized"), ::testing::StartsWith("Bearer s3\n"));
}

TEST_F(AgentOutputs, AnOutageAndARestartLoseNothingAndRepeatNothing) {
  StartAgent("{otlp: {url: " + Url("") + ", records: all}}");
  const auto process =
      Start("echo up; " + Await("go") +
            "long=$(printf %030000d 0); for i in $(seq 400); do id $long 2>/dev/null; done; true");
  ASSERT_TRUE(Gets("exported", "echo up"));
  files_.Write("down", "401");
  workspace_.Write("go", "");
  const Outcome run = Finish(*process);
  EXPECT_TRUE(Measures("picket_output_lag_seconds.output=.otlp.. [1-9]"));
  EndAgent(SIGKILL);
  // As retention may have done meanwhile.
  const std::string whole = TrailOf(run);
  ASSERT_EQ(Execute({"zstd", "-q", "--rm", TextOf(run.result, "trail")}).status, 0);
  std::filesystem::remove(files_.PathOf("down"));
  RestartAgent();
  EXPECT_TRUE(Eventually([this] { return ListFolder(state_ + "/outputs/otlp").empty(); }));
  EXPECT_TRUE(Got("exported") == whole);
  const Json resource =
      Json::parse(Got("requests").substr(0, Got("requests").find('\n')))["resourceLogs"][0];
  EXPECT_EQ(resource["resource"]["attributes"][0]["value"]["stringValue"], "picket");
  EXPECT_EQ(resource["scopeLogs"][0]["logRecords"][0]["severityNumber"], 9);
}

TEST_F(AgentOutputs, ATrailThatIsDeletedUnsentIsCounted) {
  files_.Write("down", "503");
  StartAgent("{otlp: " + Url("") + "}");
  const Outcome run = Run("id");
  EndAgent(SIGKILL);
  std::filesystem::remove(TextOf(run.result, "trail"));
  RestartAgent();
  EXPECT_TRUE(Measures("picket_output_lost_pieces_total.output=.otlp.. 1"));
}

TEST_F(AgentOutputs, RemoteSyslogIsVerifiedAndIsSentAgainUntilItHasReadAll) {
  StartAgent("{syslog: {server: localhost, records: all}}");
  const Outcome run = Run("id");
  EXPECT_TRUE(agent_->Says("certificate verify failed"));
  EndAgent(SIGKILL);

  files_.Write("down", "");
  StartAgent(absl::StrCat(
      "{syslog: {server: localhost, records: all, ca: ", Mocks().PathOf("ca.crt"), "}}"));
  ASSERT_TRUE(Gets("answered", "reset"));
  std::filesystem::remove(files_.PathOf("down"));
  ASSERT_TRUE(Gets("remote", R"("type":"end")"));
  EXPECT_THAT(Got("remote"),
              ::testing::ContainsRegex("\n<28>1 [-0-9T:.]+Z [^ ]+ picket - exec - .\"v\":1"));
  EXPECT_THAT(Picket({"verify", files_.PathOf("remote")}).out,
              HasSubstr(absl::StrCat(": whole: ", run.trail.size(), " records")));
}

TEST_F(AgentOutputs, ARedactedRecordSaysSoAndIsNotCalledProved) {
  StartAgent("{stdout: {records: all, redact: true}}");
  const Outcome run = Run("id --token=hunter2 \"$(printf '\\377')\" 2>/dev/null; true");
  const Outcome sent = EndAgent();
  EXPECT_THAT(TrailOf(run), HasSubstr("hunter2"));
  EXPECT_THAT(sent.out, Not(::testing::ContainsRegex("hunter2|args_base64")));
  EXPECT_EQ(Outcome{.trail = sent.Lines()}.Hit("who")["redacted"], Json::array({"args"}));
  const Outcome verified = Picket({"verify", files_.Write("copy", sent.out)});
  EXPECT_EQ(verified.status, 1);
  EXPECT_THAT(verified.out, HasSubstr(": redacted: "));
}

TEST_F(AgentOutputs, SettingsThatCouldNotTakeEffectAreRefused) {
  for (const auto& [outputs, error] : std::map<std::string, std::string>{
           {"{otlp: {records: all}}", "otlp needs a url"},
           {"{webhook: {url: 'http://a', headers: {X: '${ABSENT}'}}}",
            "the variable ABSENT is not set"},
           {"{webhook: {url: 'http://a', headers: {X: \"a\\r\\nY: b\"}}}",
            "has a control character"},
           {"{webhook: {url: 'http://a', ca: /etc/passwd}}", "are for TLS"},
           {"{syslog: {server: 'udp://a:514'}}", "is reached over TLS"},
           {"{syslog: {server: a, socket: /dev/log}}", "not both"},
           {"{syslog: {server: a, cert: /etc/passwd}}", "cert and key go together"},
           {"{stdout: {format: cef}}", "cef"}})
    EXPECT_THAT(
        Picket({"agent", "--check", "--config", files_.Write("bad.yaml", "outputs: " + outputs)})
            .err,
        HasSubstr(error));
}

TEST_F(AgentOutputs, MetricsAreAtEveryAddressAndStartAtZero) {
  UseOwnState("metrics: ':9464'");
  RestartAgent();
  EXPECT_THAT(Execute({"curl", "-s", "[::1]:9464/metrics"}).out,
              HasSubstr(R"(rule="credential-files"} 0)"));
  UseRules("- {id: who, on: exec, match: {program: id}, action: freeze}");
  const auto process = Start("id; true", {"--name", "cold"});
  EXPECT_TRUE(Measures("picket_sandboxes_frozen.tier=.process.. 1"));
  EXPECT_EQ(Picket({"resume", "cold"}).status, 0);
  Finish(*process);
  EXPECT_TRUE(Measures("picket_sandboxes_frozen.tier=.process.. 0"));
}

}  // namespace
}  // namespace picket
