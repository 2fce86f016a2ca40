// OpenAI's Chat Completions API, which many other servers speak too.
#include <map>

#include "gateway/model/reply_format.h"

namespace picket {

namespace {

// An entry of `tool_calls` holds a function or a custom tool. The older `function_call` is the
// function itself.
const Json& FunctionOf(const Json& entry) {
  if (FieldOf(entry, "custom").is_object()) return FieldOf(entry, "custom");
  return entry.contains("function") ? FieldOf(entry, "function") : entry;
}

ToolCall CallOfEntry(const Json& entry) {
  const Json& function = FunctionOf(entry);
  ToolCall call{.id = TextOf(entry, "id"),
                .name = TextOf(function, "name"),
                .input = FieldOf(function, function.contains("input") ? "input" : "arguments")};
  if (FieldOf(function, "arguments").is_string()) call.ParseInput(TextOf(function, "arguments"));
  return call;
}

// Adds a delta to the entry so far. A stream gives the texts in pieces, and all else once.
absl::Status AddPieces(const Json& delta, Json& entry) {
  constexpr size_t kMostFields = 64;
  if (!delta.is_object()) return Error("a tool call is malformed");
  for (const auto& [key, piece] : delta.items()) {
    if (piece.is_null()) continue;
    if (entry.size() > kMostFields) return Error("a tool call has too many fields");
    Json& whole = entry[key];
    if (whole.is_object() && piece.is_object()) {
      RETURN_IF_ERROR(AddPieces(piece, whole));
    } else if (whole.is_string() && piece.is_string()) {
      if (key == "arguments" || key == "input" || (key == "name" && whole != piece))
        whole.get_ref<std::string&>() += piece.get_ref<const std::string&>();
    } else {
      whole = piece;
    }
  }
  return absl::OkStatus();
}

class ChatFormat : public ReplyFormat {
 public:
  using ReplyFormat::ReplyFormat;

  absl::Status ReadEvent(ApiEvent event, ApiEvents& out) override {
    if (event.data.is_string()) {
      while (!open_.empty()) RETURN_IF_ERROR(Settle(open_.begin()->first, out));
      summary_.is_complete = true;
    } else {
      RETURN_IF_ERROR(ReadCommonFields(event.data));
      const std::span<Json> choices = ItemsOf(event.data, "choices");
      if (parts_.hides_usage && choices.empty() && event.data.contains("usage"))
        return absl::OkStatus();
      for (const char* key : {"id", "object", "created", "model"}) {
        if (event.data.contains(key)) envelope_[key] = event.data[key];
      }
      for (Json& choice : choices) RETURN_IF_ERROR(ReadChoice(choice, event, out));
    }
    out.push_back(std::move(event));
    return absl::OkStatus();
  }

  absl::Status ReadWhole(ApiEvent& reply) override {
    RETURN_IF_ERROR(ReadCommonFields(reply.data));
    summary_.is_complete = true;
    for (Json& choice : ItemsOf(reply.data, "choices")) {
      if (!FieldOf(choice, "message").is_object()) return Error("a choice has no message");
      summary_.text += TextOf(choice["message"], "content");
      ASSIGN_OR_RETURN(const bool has_denied, JudgeCallsOf(choice["message"]));
      if (has_denied) reply.raw.clear();
      ReadFinish(choice, has_denied && !HasCalls(choice["message"]), reply);
    }
    return absl::OkStatus();
  }

 private:
  static bool HasCalls(const Json& message) {
    return !FieldOf(message, "tool_calls").empty() || !FieldOf(message, "function_call").empty();
  }

  absl::Status ReadCommonFields(const Json& data) {
    summary_.has_failed |= data.contains("error");
    if (!summary_.has_failed && !FieldOf(data, "choices").is_array() && !data.contains("usage"))
      return Error("it has no choices");
    summary_.model = TextOf(data, "model", summary_.model);
    const Json& given = FieldOf(data, "usage");
    TokenUsage& usage = summary_.usage;
    ReadCount(given, "prompt_tokens", usage.input);
    ReadCount(given, "completion_tokens", usage.output);
    ReadCount(FieldOf(given, "prompt_tokens_details"), "cached_tokens", usage.cached);
    usage.total = usage.input.value_or(0) + usage.output.value_or(0);
    return absl::OkStatus();
  }

  void ReadFinish(Json& choice, bool has_lost_all_calls, ApiEvent& event) {
    summary_.stop_reason = TextOf(choice, "finish_reason");
    if (!has_lost_all_calls ||
        (summary_.stop_reason != "tool_calls" && summary_.stop_reason != "function_call"))
      return;
    choice["finish_reason"] = "stop";
    event.raw.clear();
  }

  // Takes the denied calls out of a message, and adds the reasons to its text. Returns whether
  // there were any.
  absl::StatusOr<bool> JudgeCallsOf(Json& message) {
    std::string denials;
    const auto is_allowed = [&](const Json& entry) -> absl::StatusOr<bool> {
      ASSIGN_OR_RETURN(const std::string denial, Judge(CallOfEntry(entry)));
      if (!denial.empty())
        absl::StrAppend(&denials, summary_.text.empty() && denials.empty() ? "" : "\n", denial);
      return denial.empty();
    };
    Json allowed = Json::array();
    for (const Json& entry : FieldOf(message, "tool_calls")) {
      ASSIGN_OR_RETURN(const bool stays, is_allowed(entry));
      if (stays) allowed.push_back(entry);
    }
    if (FieldOf(message, "function_call").is_object()) {
      ASSIGN_OR_RETURN(const bool stays, is_allowed(message["function_call"]));
      if (!stays) message.erase("function_call");
    }
    if (denials.empty()) return false;
    message["content"] = TextOf(message, "content") + denials;
    message["tool_calls"] = allowed;
    if (allowed.empty()) message.erase("tool_calls");
    return true;
  }

  absl::Status ReadChoice(Json& choice, ApiEvent& event, ApiEvents& out) {
    if (!choice.is_object() || HasCalls(FieldOf(choice, "message")))
      return Error("a choice is malformed");
    const int64_t index = NumberOf(choice, "index");
    summary_.text += TextOf(FieldOf(choice, "delta"), "content");
    if (HasCalls(FieldOf(choice, "delta"))) {
      if (open_.size() == kMostCalls) return Error("it has too many choices");
      RETURN_IF_ERROR(AddDelta(choice["delta"], open_[index]));
      if (parts_.holds_calls) {
        for (const char* key : {"tool_calls", "function_call"}) choice["delta"].erase(key);
        event.raw.clear();
      }
    }
    if (TextOf(choice, "finish_reason").empty()) return absl::OkStatus();
    if (open_.contains(index)) RETURN_IF_ERROR(Settle(index, out));
    ReadFinish(choice, HasDeniedAll(), event);
    return absl::OkStatus();
  }

  static absl::Status AddDelta(const Json& delta, Json& message) {
    if (FieldOf(delta, "function_call").is_object())
      RETURN_IF_ERROR(AddPieces(delta["function_call"], message["function_call"]));
    for (const Json& piece : FieldOf(delta, "tool_calls")) {
      Json& entries = message["tool_calls"];
      const std::string id = TextOf(piece, "id");
      // Some servers give no index, or the same one for each call.
      const auto continued = std::find_if(entries.rbegin(), entries.rend(), [&](const Json& entry) {
        return FieldOf(entry, "index") == FieldOf(piece, "index") &&
               (id.empty() || id == TextOf(entry, "id"));
      });
      if (entries.size() == kMostCalls) return Error("it has too many tool calls");
      RETURN_IF_ERROR(
          AddPieces(piece, continued != entries.rend() ? *continued : entries.emplace_back()));
    }
    return absl::OkStatus();
  }

  // Judges the calls of a choice. If they were held, one chunk then carries those that are allowed.
  absl::Status Settle(int64_t index, ApiEvents& out) {
    Json delta = std::move(open_.extract(index).mapped());
    RETURN_IF_ERROR(JudgeCallsOf(delta).status());
    if (!parts_.holds_calls) return absl::OkStatus();
    int position = 0;
    for (Json& entry : ItemsOf(delta, "tool_calls")) entry["index"] = position++;
    out.push_back({envelope_});
    out.back().data["choices"] =
        Json::array({{{"index", index}, {"delta", std::move(delta)}, {"finish_reason", nullptr}}});
    return absl::OkStatus();
  }

  std::map<int64_t, Json> open_;  // the calls so far, as a message, by the index of their choice
  Json envelope_ = Json::object();
};

}  // namespace

std::unique_ptr<ReplyFormat> MakeChatFormat(ReplyFormat::Parts parts) {
  return std::make_unique<ChatFormat>(std::move(parts));
}

}  // namespace picket
