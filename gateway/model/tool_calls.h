// Turns tool calls and their results into verdicts and records.
#ifndef PICKET_GATEWAY_MODEL_TOOL_CALLS_H_
#define PICKET_GATEWAY_MODEL_TOOL_CALLS_H_

#include <optional>
#include <string>

#include "gateway/model/model_state.h"

namespace picket {

// The most text that one record keeps under `model: full`.
inline constexpr size_t kLongestKeptText = 4 << 20;

// Judges and records a call. Returns what the agent is told if it is denied, or "".
std::string JudgeToolCall(ModelState& state, ModelReporter& reporter, const ToolCall& call,
                          std::optional<int64_t> turn);

// Completes the record from the result's text, and reports it.
void ReportToolResult(const ModelState& state, ModelReporter& reporter, ToolResultRecord record,
                      absl::string_view text);

}  // namespace picket

#endif  // PICKET_GATEWAY_MODEL_TOOL_CALLS_H_
