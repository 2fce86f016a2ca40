// What the readers of the models' APIs have in common.
#ifndef PICKET_GATEWAY_MODEL_REPLY_FORMAT_H_
#define PICKET_GATEWAY_MODEL_REPLY_FORMAT_H_

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/status.h"

namespace picket {

enum class ModelApi { kUnknown, kMessages, kResponses, kChat, kGemini };

struct ToolCall {
  std::string id;
  std::string name;
  Json input;
  bool is_hosted = false;     // the provider has run it
  bool is_malformed = false;  // its input should be JSON, and is only text
  bool is_mcp = false;

  // Sets `input` from JSON in a string.
  void ParseInput(const std::string& text);
};

// One event of a stream, or a whole reply.
struct ApiEvent {
  Json data;        // null for a comment
  std::string raw;  // as it came; empty once `data` has been changed
};
using ApiEvents = std::vector<ApiEvent>;

// Each count is as the API gives it. `total` has all input, cached or not, and all output.
struct TokenUsage {
  std::optional<int64_t> input;
  std::optional<int64_t> output;
  std::optional<int64_t> cached;
  std::optional<int64_t> cache_write;
  int64_t total = 0;
};

struct ReplySummary {
  std::string id;
  std::string model;
  std::string text;
  std::string stop_reason;
  TokenUsage usage;
  bool is_complete = false;
  bool has_failed = false;  // the stream reported an error
  // Where the API keeps the conversation, the results that it needs for the denied calls.
  Json owed_results = Json::array();
};

// Reads one reply, has its tool calls judged, and puts text in the place of those that are denied.
class ReplyFormat {
 public:
  struct Parts {
    // Returns what the agent is told of a denied call, or "".
    std::function<std::string(ToolCall)> judge;
    bool holds_calls = false;  // a rule could deny one, so no part of it passes before its verdict
    bool hides_usage = false;  // only the gateway asked for the event that counts tokens
  };

  explicit ReplyFormat(Parts parts) : parts_(std::move(parts)) {}
  virtual ~ReplyFormat() = default;

  // Appends what may be passed on so far to `out`.
  virtual absl::Status ReadEvent(ApiEvent event, ApiEvents& out) = 0;
  virtual absl::Status ReadWhole(ApiEvent& reply) = 0;

  const ReplySummary& summary() const { return summary_; }

 protected:
  // No real reply comes near it, and each call is held in memory.
  static constexpr size_t kMostCalls = 1024;

  // Fails past kMostCalls.
  absl::StatusOr<std::string> Judge(ToolCall call);
  // Whether the agent got text in place of every call that it was to run.
  bool HasDeniedAll() const { return denied_ > 0 && allowed_ == 0; }
  // Sets `count` from a field, if that holds a count.
  static void ReadCount(const Json& object, const char* key, std::optional<int64_t>& count);

  const Parts parts_;
  ReplySummary summary_;

 private:
  size_t judged_ = 0;
  size_t allowed_ = 0;
  size_t denied_ = 0;
};

std::unique_ptr<ReplyFormat> MakeMessagesFormat(ReplyFormat::Parts parts);
std::unique_ptr<ReplyFormat> MakeResponsesFormat(ReplyFormat::Parts parts);
std::unique_ptr<ReplyFormat> MakeChatFormat(ReplyFormat::Parts parts);
std::unique_ptr<ReplyFormat> MakeGeminiFormat(ReplyFormat::Parts parts);

// The API whose events or replies look like this one.
ModelApi ApiOfReply(const Json& data);

// The list in a field, to be changed in place. It is empty where there is none.
std::span<Json> ItemsOf(Json& object, const char* key);

}  // namespace picket

#endif  // PICKET_GATEWAY_MODEL_REPLY_FORMAT_H_
