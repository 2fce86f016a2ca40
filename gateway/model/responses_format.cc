// OpenAI's Responses API.
#include <absl/strings/strip.h>

#include <map>

#include "audit/trail/node_key.h"
#include "base/text.h"
#include "gateway/model/reply_format.h"

namespace picket {

namespace {

bool IsCallItem(const Json& item) {
  return MatchesAny(TextOf(item, "type"), {"*_call", "mcp_approval_request"});
}

// A type that is not known here counts as the agent's to run.
bool IsHostedItem(const Json& item) {
  return MatchesAny(TextOf(item, "type"), {"web_search_call", "file_search_call", "mcp_call",
                                           "code_interpreter_call", "image_generation_call"}) ||
         TextOf(item, "execution") == "server" ||
         TextOf(FieldOf(item, "environment"), "type") == "container_reference";
}

ToolCall CallOfItem(const Json& item) {
  ToolCall call{
      .id = TextOf(item, "call_id", TextOf(item, "id")),
      .name = TextOf(item, "name", std::string(absl::StripSuffix(TextOf(item, "type"), "_call"))),
      .is_hosted = IsHostedItem(item)};
  const std::string space = item.contains("server_label") ? "mcp__" + TextOf(item, "server_label")
                                                          : TextOf(item, "namespace");
  if (!space.empty() && space != "functions")
    call.name = absl::StrCat(absl::StripSuffix(space, "__"), "__", call.name);
  for (const char* key :
       {"arguments", "input", "action", "actions", "operation", "code", "queries"}) {
    if (call.input.is_null()) call.input = FieldOf(item, key);
  }
  if (FieldOf(item, "arguments").is_string()) call.ParseInput(TextOf(item, "arguments"));
  return call;
}

// What the API takes as the result of such a call.
Json ResultOfDeniedItem(const Json& item, const std::string& denial) {
  const std::string type = TextOf(item, "type");
  if (type == "mcp_approval_request")
    return {{"type", "mcp_approval_response"},
            {"approval_request_id", TextOf(item, "id")},
            {"approve", false},
            {"reason", denial}};
  Json result = {
      {"type", type + "_output"}, {"call_id", TextOf(item, "call_id")}, {"output", denial}};
  if (type == "apply_patch_call") result["status"] = "failed";
  if (type == "shell_call")
    result["output"] = Json::array({{{"stdout", ""},
                                     {"stderr", denial},
                                     {"outcome", {{"type", "exit"}, {"exit_code", 126}}}}});
  return result;
}

Json OutputText(const std::string& text) {
  return {{"type", "output_text"},
          {"text", text},
          {"annotations", Json::array()},
          {"logprobs", Json::array()}};
}

class ResponsesFormat : public ReplyFormat {
 public:
  using ReplyFormat::ReplyFormat;

  absl::Status ReadEvent(ApiEvent event, ApiEvents& out) override {
    const std::string type = TextOf(event.data, "type");
    if (type.empty()) return Error("an event has no type");
    const Json& item = FieldOf(event.data, "item");
    const int64_t index = NumberOf(event.data, "output_index", -1);
    if (type == "response.output_item.done") return FinishItem(index, std::move(event), out);
    if (parts_.holds_calls && IsCallItem(item) && !IsHostedItem(item)) {
      if (held_.size() == kMostCalls) return Error("its tool calls overlap");
      held_[index];
    }
    const bool adds_input =
        MatchesAny(type, {"response.function_call_*", "response.custom_tool_call_*"});
    if (const auto held = held_.find(index);
        held != held_.end() && (index >= 0 || adds_input || !item.is_null())) {
      held->second.push_back(event.data.dump());
      return absl::OkStatus();
    }
    if (parts_.holds_calls && adds_input) return Error("it adds input to no tool call");
    if (type == "response.output_text.delta") {
      summary_.text += TextOf(event.data, "delta");
      has_streamed_text_ = true;
    }
    if (FieldOf(event.data, "response").is_object())
      RETURN_IF_ERROR(ReadResponse(event.data["response"], event));
    summary_.is_complete |=
        MatchesAny(type, {"response.completed", "response.incomplete", "response.done"});
    summary_.has_failed |= type == "error" || type == "response.failed";
    Emit(std::move(event), out);
    return absl::OkStatus();
  }

  absl::Status ReadWhole(ApiEvent& reply) override {
    if (!FieldOf(reply.data, "output").is_array()) return Error("it has no output");
    for (const Json& item : reply.data["output"]) AddText(item);
    // One that runs in the background is counted when it is fetched.
    summary_.is_complete = !MatchesAny(TextOf(reply.data, "status"), {"queued", "in_progress"});
    return ReadResponse(reply.data, reply);
  }

 private:
  void AddText(const Json& item) {
    if (TextOf(item, "type") != "message") return;
    for (const Json& part : FieldOf(item, "content")) summary_.text += TextOf(part, "text");
  }

  // Returns the message that takes the place of a denied call, or null. A stream repeats its calls
  // at its end, and each is judged once.
  absl::StatusOr<Json> ReplacementFor(const Json& item) {
    if (!IsCallItem(item)) return Json();
    ToolCall call = CallOfItem(item);
    const std::string digest = Sha256(Json{call.id, call.name, call.input}.dump());
    if (const auto known = replacements_.find(digest); known != replacements_.end())
      return known->second;
    ASSIGN_OR_RETURN(const std::string denial, Judge(std::move(call)));
    Json& message = replacements_[digest];
    if (denial.empty()) return message;
    summary_.owed_results.push_back(ResultOfDeniedItem(item, denial));
    return message = {{"type", "message"},
                      {"id", "msg_" + digest.substr(0, 48)},
                      {"status", "completed"},
                      {"role", "assistant"},
                      {"content", Json::array({OutputText(denial)})}};
  }

  absl::Status ReadResponse(Json& response, ApiEvent& event) {
    summary_.id = TextOf(response, "id", summary_.id);
    summary_.model = TextOf(response, "model", summary_.model);
    summary_.stop_reason = TextOf(response, "status", summary_.stop_reason);
    const Json& given = FieldOf(response, "usage");
    TokenUsage& usage = summary_.usage;
    ReadCount(given, "input_tokens", usage.input);
    ReadCount(given, "output_tokens", usage.output);
    ReadCount(FieldOf(given, "input_tokens_details"), "cached_tokens", usage.cached);
    ReadCount(FieldOf(given, "input_tokens_details"), "cache_write_tokens", usage.cache_write);
    usage.total = usage.input.value_or(0) + usage.output.value_or(0);
    for (Json& item : ItemsOf(response, "output")) {
      ASSIGN_OR_RETURN(Json message, ReplacementFor(item));
      if (message.is_null()) continue;
      item = std::move(message);
      event.raw.clear();
    }
    return absl::OkStatus();
  }

  absl::Status FinishItem(int64_t index, ApiEvent event, ApiEvents& out) {
    const Json& item = FieldOf(event.data, "item");
    if (!std::exchange(has_streamed_text_, false)) AddText(item);
    ASSIGN_OR_RETURN(const Json message, ReplacementFor(item));
    const auto held = held_.extract(index);
    if (!message.is_null()) {
      EmitMessage(message, event.data, out);
      return absl::OkStatus();
    }
    for (const std::string& text : held ? held.mapped() : std::vector<std::string>())
      Emit({Json::parse(text)}, out);
    Emit(std::move(event), out);
    return absl::OkStatus();
  }

  // `like` is the event that ended the call, whose position and numbering these events take over.
  void EmitMessage(const Json& message, Json like, ApiEvents& out) {
    like.erase("item");
    const auto emit = [&](const char* type, const Json& fields) {
      ApiEvent event{like};
      event.data["type"] = type;
      event.data.update(fields);
      if (!fields.contains("item"))
        event.data.update({{"item_id", message["id"]}, {"content_index", 0}});
      Emit(std::move(event), out);
    };
    const Json& part = message["content"][0];
    Json begun = message;
    begun.update({{"status", "in_progress"}, {"content", Json::array()}});
    emit("response.output_item.added", {{"item", begun}});
    emit("response.content_part.added", {{"part", OutputText("")}});
    emit("response.output_text.delta", {{"delta", part["text"]}, {"logprobs", Json::array()}});
    emit("response.output_text.done", {{"text", part["text"]}, {"logprobs", Json::array()}});
    emit("response.content_part.done", {{"part", part}});
    emit("response.output_item.done", {{"item", message}});
  }

  // Keeps the sequence numbers in order where events have been held or replaced.
  void Emit(ApiEvent event, ApiEvents& out) {
    if (const int64_t number = NumberOf(event.data, "sequence_number", -1);
        parts_.holds_calls && number >= 0) {
      const uint64_t next = last_number_ ? *last_number_ + 1 : number;
      last_number_ = next;
      event.data["sequence_number"] = next;
      if (std::cmp_not_equal(next, number)) event.raw.clear();
    }
    out.push_back(std::move(event));
  }

  std::map<int64_t, std::vector<std::string>> held_;  // as JSON, by the index of their item
  std::map<std::string, Json> replacements_;          // by a digest of the call
  std::optional<uint64_t> last_number_;
  bool has_streamed_text_ = false;
};

}  // namespace

std::unique_ptr<ReplyFormat> MakeResponsesFormat(ReplyFormat::Parts parts) {
  return std::make_unique<ResponsesFormat>(std::move(parts));
}

}  // namespace picket
