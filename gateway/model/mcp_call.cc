#include "gateway/model/mcp_call.h"

#include <algorithm>

#include "gateway/model/tool_calls.h"

namespace picket {

namespace {

bool CallsTool(const Json& message) { return TextOf(message, "method") == "tools/call"; }

}  // namespace

bool McpCall::IsIn(const Json& request) {
  return request.is_array() ? std::ranges::any_of(request, CallsTool) : CallsTool(request);
}

absl::StatusOr<Json> McpCall::Judge(const Json& request) {
  constexpr size_t kLargestBatch = 256;
  // Half a batch cannot be answered here. MCP has had no batches since June 2025.
  if (request.is_array() && (state_.settings.holds_calls || request.size() > kLargestBatch))
    return Error("it is a batch of MCP calls");
  for (const Json& message : request.is_array() ? std::span(request.get_ref<const Json::array_t&>())
                                                : std::span(&request, 1)) {
    if (!CallsTool(message)) continue;
    const Json& id = FieldOf(message, "id");
    const Json& parameters = FieldOf(message, "params");
    const ToolCall call{.id = id.is_string() ? id.get<std::string>() : id.dump(),
                        .name = TextOf(parameters, "name"),
                        .input = FieldOf(parameters, "arguments"),
                        .is_mcp = true};
    const std::string denial = JudgeToolCall(state_, *reporter_, call, std::nullopt);
    if (!denial.empty())
      return Json{
          {"jsonrpc", "2.0"},
          {"id", id},
          {"result",
           {{"content", Json::array({{{"type", "text"}, {"text", denial}}})}, {"isError", true}}}};
    id_ = call.id;
  }
  return Json();
}

void McpCall::NoteReplyBytes(absl::string_view bytes) {
  bytes_ += bytes.size();
  digest_.Add(bytes);
  // A little more than is kept, so that the cut does not split a secret before it is redacted.
  if (state_.settings.detail == ModelDetail::kFull && text_.size() < kLongestKeptText + (64 << 10))
    text_.append(bytes.data(), bytes.size());
}

void McpCall::End() {
  const int status = std::exchange(status_, 0);
  if (status == 0) return;
  ToolResultRecord record{.id = id_, .mcp = true, .bytes = bytes_, .sha256 = digest_.Finish()};
  if (status / 100 != 2) record.failed = true;
  ReportToolResult(state_, *reporter_, std::move(record), text_);
}

}  // namespace picket
