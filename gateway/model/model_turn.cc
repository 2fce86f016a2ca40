#include "gateway/model/model_turn.h"

#include <algorithm>

#include "gateway/model/prompt.h"
#include "gateway/model/tool_calls.h"

namespace picket {

absl::Status TokenLimitError() { return absl::ResourceExhaustedError("the token limit is passed"); }

ModelTurn::ModelTurn(ModelState& state, std::shared_ptr<ModelReporter> reporter, ModelApi api)
    : state_(state), reporter_(std::move(reporter)), api_(api) {
  record_.turn = ++state_.turns;
  state_.open_turns.insert(this);
}

bool ModelTurn::ReadRequest(absl::string_view text, Json& request) {
  record_.prompt_bytes = text.size();
  if (state_.settings.detail != ModelDetail::kNone) record_.prompt_sha256 = Sha256(text);
  if (!request.is_object()) return false;
  if (!record_.model && request.contains("model")) record_.model = TextOf(request, "model");
  std::vector<const Json*> results;
  ReportResults(request, results);
  ReadPrompt(request, results);
  // A stream of this API has no count of tokens unless the request asks for it.
  hides_usage_ = api_ == ModelApi::kChat && state_.settings.token_limit >= 0 &&
                 FieldOf(request, "stream") == true &&
                 FieldOf(FieldOf(request, "stream_options"), "include_usage") != true;
  if (hides_usage_) {
    Json& options = request["stream_options"];
    if (!options.is_object()) options = Json::object();
    options["include_usage"] = true;
  }
  return AddOwedResults(request) || hides_usage_;
}

void ModelTurn::ReportResults(const Json& request, std::vector<const Json*>& reported) {
  auto& open = state_.open_calls;
  const std::vector<PromptResult> results =
      open.empty() ? std::vector<PromptResult>() : ResultsIn(request);
  for (auto call = open.begin(); call != open.end();) {
    const auto is_new = [&reported](const PromptResult& result) {
      return std::ranges::count(reported, result.holder) == 0;
    };
    // The last, since some servers use an ID again.
    const auto by_id = std::find_if(
        results.rbegin(), results.rend(),
        [&](const PromptResult& each) { return each.id == call->first && is_new(each); });
    const auto by_name = std::ranges::find_if(results, [&](const PromptResult& each) {
      return !each.name.empty() && each.name == call->second && is_new(each);
    });
    if (by_id == results.rend() && by_name == results.end()) {
      ++call;
      continue;
    }
    const PromptResult& result = by_id != results.rend() ? *by_id : *by_name;
    ToolResultRecord record{.id = call->first};
    if (result.has_failed) record.failed = true;
    ReportToolResult(state_, *reporter_, std::move(record), result.Text());
    reported.push_back(result.holder);
    call = open.erase(call);
  }
}

// Each request repeats the conversation so far, so only the texts that are new in it are kept.
void ModelTurn::ReadPrompt(const Json& request, const std::vector<const Json*>& results) {
  const bool keeps_text = state_.settings.detail == ModelDetail::kFull;
  if (!keeps_text && state_.settings.token_limit < 0) return;
  const std::string previous = TextOf(request, "previous_response_id");
  std::vector<std::string> of_results;
  for (const Json* result : keeps_text ? results : std::vector<const Json*>())
    of_results.push_back(PromptResult{.holder = result}.Text());
  size_t room = kLongestKeptText;
  ForEachPromptText(
      request, [&](const std::string& role, size_t position, const std::string& text) {
        constexpr size_t kBytesPerEntry = 64;
        prompt_text_bytes_ += text.size();
        if (!keeps_text || text.empty() ||
            !state_.IsNew(absl::StrCat(position, " ", position > 0 ? previous : "", " ", text)) ||
            std::ranges::count(of_results, text) > 0)
          return;
        std::string kept = state_.scrubber.Redacted(absl::string_view(text));
        if (RecordScrubber::Cut(kept, room)) record_.text_cut = true;
        if (room == 0) return;
        room -= std::min(room, kept.size() + kBytesPerEntry);
        std::string speaker = state_.scrubber.Redacted(absl::string_view(role));
        RecordScrubber::Cut(speaker, kBytesPerEntry / 2);
        if (!record_.prompt) record_.prompt = Json::array();
        record_.prompt->push_back({{"role", std::move(speaker)}, {"text", std::move(kept)}});
      });
}

// The provider still holds a denied call, and would refuse to go on without its result.
bool ModelTurn::AddOwedResults(Json& request) {
  conversation_ = TextOf(request, "conversation", TextOf(FieldOf(request, "conversation"), "id"));
  const std::string previous = TextOf(request, "previous_response_id", conversation_);
  Json input = Json::array();
  for (const auto& [key, result] : state_.owed_results) {
    if (!previous.empty() && key == previous) input.push_back(result);
  }
  if (input.empty()) return false;
  // A response can be continued many times, but a conversation keeps what it is given.
  std::erase_if(state_.owed_results,
                [this](const auto& owed) { return owed.first == conversation_; });
  for (const Json& item : FieldOf(request, "input"))
    input.push_back(item.is_string() ? Json{{"role", "user"}, {"content", item}} : item);
  request["input"] = std::move(input);
  return true;
}

void ModelTurn::NoteReplyBytes(absl::string_view bytes) {
  record_.reply_bytes += bytes.size();
  reply_digest_.Add(bytes);
}

absl::Status ModelTurn::ChooseFormat(const Json& data) {
  if (format_) return absl::OkStatus();
  if (api_ == ModelApi::kUnknown) api_ = ApiOfReply(data);
  if (api_ == ModelApi::kUnknown) return Error("it is of no API that Picket reads");
  const auto judge = [this](ToolCall call) {
    if (call.id.empty()) call.id = absl::StrCat("turn", record_.turn, "-call", ++calls_);
    if (state_.settings.token_limit >= 0) call_bytes_ += call.input.dump().size();
    return JudgeToolCall(state_, *reporter_, call, record_.turn);
  };
  constexpr std::array kMakers = {MakeMessagesFormat, MakeResponsesFormat, MakeChatFormat,
                                  MakeGeminiFormat};
  format_ =
      kMakers.at(static_cast<size_t>(api_) - 1)({judge, state_.settings.holds_calls, hides_usage_});
  return absl::OkStatus();
}

absl::Status ModelTurn::ReadEvent(ApiEvent event, ApiEvents& out) {
  // Only Chat Completions defines the "[DONE]" that some other streams end with too.
  if (event.data.is_null() || (event.data.is_string() && api_ != ModelApi::kChat)) {
    out.push_back(std::move(event));
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(ChooseFormat(event.data));
  RETURN_IF_ERROR(format_->ReadEvent(std::move(event), out));
  return AfterReading();
}

absl::Status ModelTurn::ReadWhole(ApiEvent& reply) {
  RETURN_IF_ERROR(ChooseFormat(reply.data));
  RETURN_IF_ERROR(format_->ReadWhole(reply));
  return AfterReading();
}

absl::Status ModelTurn::AfterReading() {
  constexpr size_t kMostOwed = 256;
  constexpr size_t kLongestKey = 256;
  const ReplySummary& summary = format_->summary();
  for (; noted_results_ < summary.owed_results.size(); ++noted_results_) {
    const Json& result = summary.owed_results[noted_results_];
    if (result.dump().size() > 16 * kLongestKey) continue;
    state_.owed_results.emplace_back(
        (conversation_.empty() ? summary.id : conversation_).substr(0, kLongestKey), result);
    if (state_.owed_results.size() > kMostOwed) state_.owed_results.pop_front();
  }
  if (summary.usage.total > 0 && spent_ == 0 && api_ == ModelApi::kResponses && !is_counted_before_)
    is_counted_before_ = !state_.IsNew(summary.id) && is_fetched_;
  if (!is_counted_before_) Spend(summary.usage.total);
  return state_.is_past_limit() ? TokenLimitError() : absl::OkStatus();
}

void ModelTurn::Spend(int64_t total) {
  if (total <= spent_) return;
  const bool was_past = state_.is_past_limit();
  state_.tokens += total - std::exchange(spent_, total);
  if (!was_past && state_.is_past_limit()) reporter_->ReportTokenLimit();
}

bool ModelTurn::is_over() const {
  return format_ && (format_->summary().is_complete || format_->summary().has_failed);
}

absl::Status ModelTurn::CheckEnd() const {
  if (!format_) return Error("it is empty");
  const ReplySummary& summary = format_->summary();
  if (state_.settings.token_limit >= 0 && summary.is_complete && !summary.has_failed &&
      !summary.usage.input && !summary.usage.output)
    return Error("it does not count its tokens");
  return absl::OkStatus();
}

void ModelTurn::End() {
  constexpr std::array kApiNames = {"", "anthropic-messages", "openai-responses", "openai-chat",
                                    "gemini"};
  constexpr size_t kLongestLabel = 256;
  constexpr size_t kBytesPerToken = 4;
  if (state_.open_turns.erase(this) == 0) return;
  const ReplySummary none;
  const ReplySummary& summary = format_ ? format_->summary() : none;
  const TokenUsage& usage = summary.usage;
  // A client that hangs up early is still charged, so the limit must not depend on the count.
  const bool lacks_count = !summary.is_complete || (!usage.input && !usage.output);
  if (state_.settings.token_limit >= 0 && lacks_count && !summary.has_failed &&
      !has_error_status() && !is_fetched_) {
    record_.estimated = true;
    Spend((usage.total > 0 ? usage.total
                           : static_cast<int64_t>(prompt_text_bytes_ / kBytesPerToken)) +
          static_cast<int64_t>((summary.text.size() + call_bytes_) / kBytesPerToken));
  }
  if (state_.settings.detail == ModelDetail::kNone) return;
  if (api_ != ModelApi::kUnknown) record_.api = kApiNames.at(static_cast<size_t>(api_));
  if (!summary.model.empty()) record_.model = summary.model;
  if (!summary.stop_reason.empty()) record_.stop_reason = summary.stop_reason;
  for (std::optional<std::string>* label : {&record_.model, &record_.stop_reason}) {
    if (*label)
      RecordScrubber::Cut(** label = state_.scrubber.Redacted(absl::string_view(**label)),
                          kLongestLabel);
  }
  if (!summary.is_complete && !has_error_status()) record_.incomplete = true;
  record_.input_tokens = usage.input;
  record_.output_tokens = usage.output;
  record_.cached_tokens = usage.cached;
  record_.cache_write_tokens = usage.cache_write;
  record_.total_tokens = spent_;
  record_.reply_sha256 = reply_digest_.Finish();
  if (state_.settings.detail == ModelDetail::kFull) {
    record_.reply = state_.scrubber.Redacted(absl::string_view(summary.text));
    if (RecordScrubber::Cut(*record_.reply, kLongestKeptText)) record_.text_cut = true;
  }
  reporter_->Report(std::move(record_));
}

}  // namespace picket
