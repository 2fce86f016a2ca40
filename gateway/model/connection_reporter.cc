#include "gateway/model/connection_reporter.h"

namespace picket {

std::string ConnectionReporter::JudgeCall(const ToolCall& call, ToolRecord record, bool is_kept) {
  const Decision decision = judge_.Decide(
      ticket_, {.kind = PK_TOOL,
                .args = TextsOfInput(call.input),
                .path = call.name,
                .host = host_,
                .port = record.repeats.value_or(0),
                .facts = static_cast<uint8_t>(call.is_mcp ? kMcpFact : 0),
                // An agent's parser may be more lenient, and find in it what no rule saw.
                .unknown = static_cast<uint16_t>(call.is_malformed ? PK_UNKNOWN_ARGS : 0)});
  record.host = host_;
  record.connection = ticket_.number;
  if (is_kept || !decision.rules.empty())
    judge_.ReportFields(ticket_, NetworkAction::Type::kTool, ToJson(record), decision);
  return decision.enforced >= PK_DENY ? judge_.rules().citations.at(decision.deciding_rule) : "";
}

void ConnectionReporter::Report(ModelRecord record) {
  record.host = host_;
  record.connection = ticket_.number;
  judge_.ReportFields(ticket_, NetworkAction::Type::kModel, ToJson(record));
}

void ConnectionReporter::Report(ToolResultRecord record) {
  judge_.ReportFields(ticket_, NetworkAction::Type::kToolResult, ToJson(record));
}

void ConnectionReporter::ReportUnread(const std::string& why, bool is_refused) {
  judge_.ReportFields(ticket_, NetworkAction::Type::kGap,
                      {{"reason", absl::StrCat(host_, ": ", why)}});
  if (!is_refused) return;
  NetworkAction action = action_;
  action.already_open = true;
  action.why = why + ", and a tool rule or the token limit depends on it";
  judge_.Report(ticket_, std::move(action), judge_.DecisionFor(GatewayCheck::kBadRequest));
}

}  // namespace picket
