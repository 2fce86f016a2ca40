// Anthropic's Messages API.
#include <map>

#include "gateway/model/reply_format.h"

namespace picket {

namespace {

// `tool_use` is the agent's to run. `server_tool_use` and `mcp_tool_use` are the provider's.
bool IsCallBlock(const Json& block) { return TextOf(block, "type").ends_with("tool_use"); }

ToolCall CallOfBlock(const Json& block) {
  const std::string server = TextOf(block, "server_name");
  return {
      .id = TextOf(block, "id"),
      .name = (server.empty() ? "" : absl::StrCat("mcp__", server, "__")) + TextOf(block, "name"),
      .input = FieldOf(block, "input"),
      .is_hosted = TextOf(block, "type") != "tool_use"};
}

class MessagesFormat : public ReplyFormat {
 public:
  using ReplyFormat::ReplyFormat;

  absl::Status ReadEvent(ApiEvent event, ApiEvents& out) override {
    const std::string type = TextOf(event.data, "type");
    if (type.empty()) return Error("an event has no type");
    if (type.starts_with("content_block_")) return ReadBlockEvent(type, std::move(event), out);
    if (type == "message_start" && FieldOf(event.data, "message").is_object())
      RETURN_IF_ERROR(ReadMessage(event.data["message"], event));
    if (type == "message_delta" || type == "message_stop") {
      while (!open_.empty()) RETURN_IF_ERROR(Settle(open_.begin()->first, out));
      ReadUsage(FieldOf(event.data, "usage"));
      if (FieldOf(event.data, "delta").is_object()) ReadStop(event.data["delta"], event);
      summary_.is_complete = true;
    }
    summary_.has_failed |= type == "error";
    out.push_back(std::move(event));
    return absl::OkStatus();
  }

  absl::Status ReadWhole(ApiEvent& reply) override {
    if (!FieldOf(reply.data, "content").is_array()) return Error("it has no content");
    summary_.is_complete = true;
    return ReadMessage(reply.data, reply);
  }

 private:
  struct OpenCall {
    ToolCall call;
    std::string input;
    std::vector<std::string> held;
  };

  absl::Status ReadMessage(Json& message, ApiEvent& event) {
    summary_.model = TextOf(message, "model");
    ReadUsage(FieldOf(message, "usage"));
    for (Json& block : ItemsOf(message, "content")) {
      summary_.text += TextOf(block, "text");
      if (!IsCallBlock(block)) continue;
      ASSIGN_OR_RETURN(const std::string denial, Judge(CallOfBlock(block)));
      if (denial.empty()) continue;
      block = {{"type", "text"}, {"text", denial}};
      event.raw.clear();
    }
    ReadStop(message, event);
    return absl::OkStatus();
  }

  void ReadStop(Json& holder, ApiEvent& event) {
    summary_.stop_reason = TextOf(holder, "stop_reason", summary_.stop_reason);
    if (TextOf(holder, "stop_reason") != "tool_use" || !HasDeniedAll()) return;
    holder["stop_reason"] = "end_turn";
    event.raw.clear();
  }

  // Each event gives the totals so far. `input_tokens` leaves out the cached ones.
  void ReadUsage(const Json& given) {
    TokenUsage& usage = summary_.usage;
    ReadCount(given, "input_tokens", usage.input);
    ReadCount(given, "output_tokens", usage.output);
    ReadCount(given, "cache_read_input_tokens", usage.cached);
    ReadCount(given, "cache_creation_input_tokens", usage.cache_write);
    usage.total = usage.input.value_or(0) + usage.output.value_or(0) + usage.cached.value_or(0) +
                  usage.cache_write.value_or(0);
  }

  absl::Status ReadBlockEvent(const std::string& type, ApiEvent event, ApiEvents& out) {
    const int64_t index = NumberOf(event.data, "index");
    const Json& block = FieldOf(event.data, "content_block");
    const Json& delta = FieldOf(event.data, "delta");
    if (type == "content_block_start" && IsCallBlock(block) &&
        (open_.size() == kMostCalls || !open_.emplace(index, OpenCall{CallOfBlock(block)}).second))
      return Error("its tool calls overlap");
    const auto open = open_.find(index);
    if (open == open_.end()) {
      if (delta.contains("partial_json")) return Error("it adds input to no tool call");
      absl::StrAppend(&summary_.text, TextOf(block, "text"), TextOf(delta, "text"));
      out.push_back(std::move(event));
      return absl::OkStatus();
    }
    open->second.input += TextOf(delta, "partial_json");
    const bool ends = type == "content_block_stop";
    if (parts_.holds_calls || ends)
      open->second.held.push_back(std::move(event.raw));
    else
      out.push_back(std::move(event));
    return ends ? Settle(index, out) : absl::OkStatus();
  }

  absl::Status Settle(int64_t index, ApiEvents& out) {
    OpenCall open = std::move(open_.extract(index).mapped());
    if (!open.input.empty()) open.call.ParseInput(open.input);
    ASSIGN_OR_RETURN(const std::string denial, Judge(std::move(open.call)));
    if (denial.empty()) {
      for (std::string& raw : open.held) out.push_back({nullptr, std::move(raw)});
      return absl::OkStatus();
    }
    out.push_back({{{"type", "content_block_start"},
                    {"index", index},
                    {"content_block", {{"type", "text"}, {"text", ""}}}}});
    out.push_back({{{"type", "content_block_delta"},
                    {"index", index},
                    {"delta", {{"type", "text_delta"}, {"text", denial}}}}});
    out.push_back({{{"type", "content_block_stop"}, {"index", index}}});
    return absl::OkStatus();
  }

  std::map<int64_t, OpenCall> open_;  // by the index of its block
};

}  // namespace

std::unique_ptr<ReplyFormat> MakeMessagesFormat(ReplyFormat::Parts parts) {
  return std::make_unique<MessagesFormat>(std::move(parts));
}

}  // namespace picket
