#include "gateway/model/tool_calls.h"

#include "audit/trail/node_key.h"
#include "base/text.h"

namespace picket {

namespace {

constexpr size_t kLongestName = 256;

bool CutTexts(Json& value, size_t size) {
  if (value.is_string()) return RecordScrubber::Cut(value.get_ref<std::string&>(), size);
  bool is_cut = false;
  for (auto item = value.begin(); value.is_structured() && item != value.end(); ++item)
    is_cut |= CutTexts(*item, size);
  return is_cut;
}

// The agent parses a record under the limits of ParseBoundedJson, and the input is only a part of
// it.
bool IsTooIntricate(const Json& input) {
  constexpr int kDeepest = 64;
  constexpr size_t kMostValues = 100'000;
  size_t values = 0;
  for (std::vector<std::pair<const Json*, int>> waiting = {{&input, 0}}; !waiting.empty();) {
    const auto [value, depth] = waiting.back();
    waiting.pop_back();
    if (depth > kDeepest || ++values > kMostValues) return true;
    for (auto item = value->begin(); value->is_structured() && item != value->end(); ++item)
      waiting.emplace_back(&*item, depth + 1);
  }
  return false;
}

std::string DumpOf(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

ToolRecord RecordOfCall(const ModelState& state, const ToolCall& call) {
  const bool is_full = state.settings.detail == ModelDetail::kFull;
  const size_t longest_text = is_full ? kLongestKeptText : 2 << 10;
  const size_t largest_input = is_full ? kLongestKeptText : 16 << 10;
  ToolRecord record{.id = state.scrubber.Redacted(absl::string_view(call.id)),
                    .name = state.scrubber.Redacted(absl::string_view(call.name)),
                    .input = state.scrubber.Redacted(call.input)};
  RecordScrubber::Cut(record.id, kLongestName);
  RecordScrubber::Cut(record.name, kLongestName);
  std::string text = DumpOf(record.input);
  record.input_bytes = text.size();
  record.input_sha256 = Sha256(text);
  if (CutTexts(record.input, longest_text)) {
    record.input_cut = true;
    text = DumpOf(record.input);
  }
  if (RecordScrubber::Cut(text, largest_input) || IsTooIntricate(record.input)) {
    record.input_cut = true;
    record.input = std::move(text);
  }
  if (call.is_mcp) record.mcp = true;
  if (call.is_hosted) record.hosted = true;
  return record;
}

}  // namespace

std::string JudgeToolCall(ModelState& state, ModelReporter& reporter, const ToolCall& call,
                          std::optional<int64_t> turn) {
  constexpr size_t kMostOpenCalls = 256;
  ToolRecord record = RecordOfCall(state, call);
  record.turn = turn;
  RepeatCounter& counter = call.is_mcp ? state.mcp_repeats : state.repeats;
  if (const uint16_t repeats = counter.Count(record.input_sha256 + record.name); repeats > 0)
    record.repeats = repeats;
  std::pair<std::string, std::string> open = {record.id, record.name};
  const bool is_kept = state.settings.detail != ModelDetail::kNone;
  const std::string citation = reporter.JudgeCall(call, std::move(record), is_kept);
  if (!citation.empty())
    return absl::StrCat("picket: denied the tool call ", Printable(open.second), " ", citation);
  if (is_kept && !call.is_mcp && !call.is_hosted) state.open_calls.push_back(std::move(open));
  if (state.open_calls.size() > kMostOpenCalls) state.open_calls.pop_front();
  return "";
}

void ReportToolResult(const ModelState& state, ModelReporter& reporter, ToolResultRecord record,
                      absl::string_view text) {
  if (state.settings.detail == ModelDetail::kNone) return;
  std::string redacted = state.scrubber.Redacted(text);
  record.id = state.scrubber.Redacted(absl::string_view(record.id));
  RecordScrubber::Cut(record.id, kLongestName);
  if (record.sha256.empty()) {
    record.bytes = redacted.size();
    record.sha256 = Sha256(redacted);
  }
  if (state.settings.detail == ModelDetail::kFull) {
    if (RecordScrubber::Cut(redacted, kLongestKeptText)) record.text_cut = true;
    record.text = std::move(redacted);
  }
  reporter.Report(std::move(record));
}

}  // namespace picket
