// Google's Gemini API.

#include "gateway/model/reply_format.h"

namespace picket {

namespace {

class GeminiFormat : public ReplyFormat {
 public:
  using ReplyFormat::ReplyFormat;

  absl::Status ReadEvent(ApiEvent event, ApiEvents& out) override {
    RETURN_IF_ERROR(ReadChunk(event));
    out.push_back(std::move(event));
    return absl::OkStatus();
  }

  absl::Status ReadWhole(ApiEvent& reply) override {
    if (ApiOfReply(reply.data) != ModelApi::kGemini && !reply.data.contains("promptFeedback"))
      return Error("it has no candidates");
    summary_.is_complete = true;
    return ReadChunk(reply);
  }

 private:
  absl::Status ReadChunk(ApiEvent& event) {
    if (!event.data.is_object()) return Error("an event is not an object");
    // Code Assist, which a Google login uses, wraps each chunk.
    Json& chunk = FieldOf(event.data, "response").is_object() ? event.data["response"] : event.data;
    summary_.has_failed |= chunk.contains("error");
    summary_.model = TextOf(chunk, "modelVersion", summary_.model);
    ReadUsage(FieldOf(chunk, "usageMetadata"));
    for (Json& candidate : ItemsOf(chunk, "candidates")) {
      summary_.stop_reason = TextOf(candidate, "finishReason", summary_.stop_reason);
      summary_.is_complete |= candidate.contains("finishReason");
      if (!FieldOf(candidate, "content").is_object()) continue;
      for (Json& part : ItemsOf(candidate["content"], "parts"))
        RETURN_IF_ERROR(ReadPart(part, event));
    }
    return absl::OkStatus();
  }

  // Each chunk gives the totals so far. Thoughts are output, and what a hosted tool found is input.
  void ReadUsage(const Json& given) {
    TokenUsage& usage = summary_.usage;
    const auto read_sum = [&given](const char* key, const char* other,
                                   std::optional<int64_t>& sum) {
      std::optional<int64_t> first;
      std::optional<int64_t> second;
      ReadCount(given, key, first);
      ReadCount(given, other, second);
      if (first || second) sum = first.value_or(0) + second.value_or(0);
    };
    read_sum("promptTokenCount", "toolUsePromptTokenCount", usage.input);
    read_sum("candidatesTokenCount", "thoughtsTokenCount", usage.output);
    ReadCount(given, "cachedContentTokenCount", usage.cached);
    usage.total = usage.input.value_or(0) + usage.output.value_or(0);
  }

  absl::Status ReadPart(Json& part, ApiEvent& event) {
    if (FieldOf(part, "thought") != true) summary_.text += TextOf(part, "text");
    if (part.contains("executableCode"))
      return Judge({.name = "code_execution", .input = part["executableCode"], .is_hosted = true})
          .status();
    if (const Json& hosted = FieldOf(part, "toolCall"); hosted.is_object())
      return Judge(
                 {TextOf(hosted, "id"), TextOf(hosted, "toolType"), FieldOf(hosted, "args"), true})
          .status();
    if (!part.contains("functionCall")) return absl::OkStatus();
    const Json& call = part["functionCall"];
    if (call.contains("partialArgs") || FieldOf(call, "willContinue") == true)
      return Error("it streams a call's arguments in pieces");
    ASSIGN_OR_RETURN(const std::string denial,
                     Judge({TextOf(call, "id"), TextOf(call, "name"), FieldOf(call, "args")}));
    // The API wants the signature back on the first call of a turn.
    if (!denial.empty()) {
      signature_ = TextOf(part, "thoughtSignature", signature_);
      part = {{"text", absl::StrCat(summary_.text.empty() ? "" : "\n", denial, "\n")}};
      event.raw.clear();
    } else if (!signature_.empty()) {
      part.emplace("thoughtSignature", std::exchange(signature_, {}));
      event.raw.clear();
    }
    return absl::OkStatus();
  }

  std::string signature_;  // of a denied call
};

}  // namespace

std::unique_ptr<ReplyFormat> MakeGeminiFormat(ReplyFormat::Parts parts) {
  return std::make_unique<GeminiFormat>(std::move(parts));
}

}  // namespace picket
