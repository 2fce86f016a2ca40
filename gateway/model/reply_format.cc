#include "gateway/model/reply_format.h"

#include "base/bounded_json.h"

namespace picket {

void ToolCall::ParseInput(const std::string& text) {
  absl::StatusOr<Json> parsed = text.empty() ? Json::object() : ParseBoundedJson(text);
  is_malformed = !parsed.ok();
  input = is_malformed ? Json(text) : *std::move(parsed);
}

absl::StatusOr<std::string> ReplyFormat::Judge(ToolCall call) {
  if (++judged_ > kMostCalls) return Error("it has more than ", kMostCalls, " tool calls");
  const bool is_hosted = call.is_hosted;
  std::string denial = parts_.judge(std::move(call));
  if (is_hosted) return "";
  (denial.empty() ? allowed_ : denied_)++;
  return denial;
}

void ReplyFormat::ReadCount(const Json& object, const char* key, std::optional<int64_t>& count) {
  constexpr int64_t kLargest = int64_t{1} << 40;
  if (const int64_t given = NumberOf(object, key, -1); given >= 0)
    count = std::min(given, kLargest);
}

ModelApi ApiOfReply(const Json& data) {
  const std::string type = TextOf(data, "type");
  if (type == "message" || type == "message_start") return ModelApi::kMessages;
  if (type.starts_with("response.") || TextOf(data, "object").starts_with("response"))
    return ModelApi::kResponses;
  if (data.contains("choices") || FieldOf(data, "usage").contains("prompt_tokens"))
    return ModelApi::kChat;
  const Json& inner = data.contains("response") ? FieldOf(data, "response") : data;
  return inner.contains("candidates") || inner.contains("usageMetadata") ? ModelApi::kGemini
                                                                         : ModelApi::kUnknown;
}

std::span<Json> ItemsOf(Json& object, const char* key) {
  if (!FieldOf(object, key).is_array()) return {};
  return object[key].get_ref<Json::array_t&>();
}

}  // namespace picket
