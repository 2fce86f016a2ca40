// Fuzzes the readers of a model's traffic.

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <memory>
#include <string>
#include <vector>

#include "gateway/model/model_exchange.h"
#include "gateway/model/model_socket.h"
#include "tests/fuzz/fuzzers.h"

namespace picket {

namespace {

// Denies each call whose name begins with a capital.
class CountingReporter : public ModelReporter {
 public:
  std::string JudgeCall(const ToolCall& call, ToolRecord record, bool /*is_kept*/) override {
    constexpr size_t kLongestRecordedInput = 128 << 10;
    Require(ToLine(record.input).size() < kLongestRecordedInput);
    const bool is_denied = !call.is_hosted && absl::ascii_isupper(call.name[0]);
    denied += is_denied ? 1 : 0;
    return is_denied ? "rule capital" : "";
  }
  void Report(ModelRecord record) override { Require(record.total_tokens >= 0); }
  void Report(ToolResultRecord /*record*/) override {}
  void ReportUnread(const std::string& /*why*/, bool /*is_refused*/) override {}
  void ReportTokenLimit() override {}

  int denied = 0;
};

ModelSettings SettingsThat(bool deny) {
  return {.detail = ModelDetail::kFull,
          .holds_calls = deny,
          .judges_calls = deny,
          .refuses_unread = deny};
}

struct PassedReply {
  std::string output;
  bool is_whole = false;
  int denied = 0;
};

PassedReply PassReply(absl::string_view bytes, size_t piece) {
  ModelState state(SettingsThat(true), {});
  const auto reporter = std::make_shared<CountingReporter>();
  PassedReply passed;
  {
    ModelExchange exchange(state, reporter, HostRole::kModel);
    HttpHead request{.method = "POST", .fields = {{"Content-Type", "application/json"}}};
    Require(exchange.Begin(request, {.method = "POST", .path = "/ask"}, true).ok());
    exchange.Hold(R"({"model": "any", "messages": []})");
    Require(exchange.EndRequest(request).ok() &&
            exchange.BeginReply({.status = 200}, true).value_or(false));
    absl::StatusOr<std::string> output = "";
    for (size_t at = 0; output.ok() && at < bytes.size() + piece; at += piece) {
      output =
          at < bytes.size() ? exchange.ReadReply(bytes.substr(at, piece)) : exchange.EndReply();
      passed.output += output.value_or("");
    }
    passed.is_whole = output.ok();
  }
  Require(state.held_bytes == 0 && state.open_turns.empty());
  passed.denied = reporter->denied;
  return passed;
}

}  // namespace

// How a reply is cut up changes no verdict, and what is passed on holds no call that is denied.
void FuzzModelReply(absl::string_view bytes) {
  const PassedReply at_once = PassReply(bytes, bytes.size() + 1);
  const PassedReply in_pieces = PassReply(bytes, 1 + bytes.size() % 61);
  Require(at_once.is_whole == in_pieces.is_whole && at_once.denied == in_pieces.denied);
  Require(PassReply(in_pieces.output, in_pieces.output.size() + 1).denied == 0);
}

// A request that is sent on is the one that came.
void FuzzModelRequest(absl::string_view bytes) {
  for (const char* path : {"/v1/messages", "/v1/models/g:generateContent", "/mcp"}) {
    ModelState state(SettingsThat(true), {});
    ModelExchange exchange(state, std::make_shared<CountingReporter>(), HostRole::kModel);
    HttpHead request{.method = "POST", .fields = {{"Content-Type", "application/json"}}};
    Require(exchange.Begin(request, {.method = "POST", .path = path}, true).ok());
    exchange.Hold(bytes);
    if (exchange.EndRequest(request).value_or(true).is_null())
      Require(exchange.TakeBody() == bytes);
  }
}

// The first line is the client's message, and each other the server's. Then all is read as frames.
void FuzzModelSocket(absl::string_view bytes) {
  ModelState state(SettingsThat(true), {});
  const auto reporter = std::make_shared<CountingReporter>();
  const std::vector<absl::string_view> lines = absl::StrSplit(bytes, '\n');
  const std::string request = WebSocketTextFrame(lines[0], true);
  std::string passed;
  ModelSocket socket(state, reporter);
  if (socket.FromClient(request).ok()) {
    absl::StatusOr<std::string> output = "";
    for (size_t at = 1; output.ok() && at < lines.size(); at++) {
      output = socket.FromServer(WebSocketTextFrame(lines[at], false));
      passed += output.value_or("");
    }
    reporter->denied = 0;
    ModelSocket again(state, reporter);
    again.FromClient(request).IgnoreError();
    again.FromServer(passed).IgnoreError();
    Require(reporter->denied == 0);
  }
  ModelSocket(state, reporter).FromClient(bytes).IgnoreError();
}

}  // namespace picket
