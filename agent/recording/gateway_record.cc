#include "agent/recording/gateway_record.h"

#include <algorithm>
#include <string>
#include <vector>

#include "audit/trail/records.h"
#include "base/bounded_json.h"

namespace picket {

namespace {

Fields FieldsOfAction(const NetworkAction& action) {
  const auto text = [](const std::optional<std::string>& given) {
    return given ? OptionalText(*given) : OptionalText();
  };
  NetworkFields record{.protocol = text(action.protocol),
                       .host = text(action.host),
                       .ip = text(action.ip),
                       .method = text(action.method),
                       .path = text(action.path),
                       .why = text(action.why),
                       .error = text(action.error),
                       .port = action.port,
                       .connection = action.connection,
                       .bytes_sent = action.bytes_sent,
                       .bytes_received = action.bytes_received,
                       .outside = action.outside.value_or(false),
                       .inbound = action.inbound.value_or(false),
                       .already_open = action.already_open.value_or(false),
                       .probe = action.probe.value_or(false),
                       .status = action.status,
                       .duration_ns = action.duration_ns};
  if (action.secrets) record.secrets.assign(action.secrets->begin(), action.secrets->end());
  if (action.refs) record.refs.emplace(action.refs->begin(), action.refs->end());
  return Fields().Add(record);
}

uint8_t KindOfAction(NetworkAction::Type type) {
  switch (type) {
    case NetworkAction::Type::kConnect:
      return PK_CONNECT;
    case NetworkAction::Type::kDns:
      return PK_DNS;
    case NetworkAction::Type::kHttp:
      return PK_HTTP;
    case NetworkAction::Type::kModel:
      return PK_MODEL;
    case NetworkAction::Type::kTool:
      return PK_TOOL;
    case NetworkAction::Type::kToolResult:
      return PK_TOOL_RESULT;
    case NetworkAction::Type::kClose:
    case NetworkAction::Type::kGap:
      break;
  }
  return PK_CLOSE;
}

}  // namespace

// Through the record's struct, so that a gateway can add no field of its own.
template <typename R>
absl::Status GatewayRecord::ReadPieces(absl::string_view pieces) {
  ASSIGN_OR_RETURN(const Json json, ParseBoundedJson(pieces));
  RETURN_IF_ERROR(ReadJson(json, of_model_.emplace<R>()));
  fields_ = Fields().AppendJson(ToJson(std::get<R>(of_model_)));
  return absl::OkStatus();
}

absl::StatusOr<GatewayRecord> GatewayRecord::Parse(const ActionReport& report, size_t rules,
                                                   absl::string_view pieces) {
  if (report.process.size() != 4 || report.rules.size() > PK_MAX_MATCHED ||
      report.verdict > PK_KILL || report.enforced > report.verdict ||
      report.deciding_rule >= rules ||
      std::ranges::any_of(report.rules, [rules](uint16_t rule) { return rule >= rules; }))
    return Error("a record is malformed");

  GatewayRecord parsed;
  pk_event& event = parsed.judged_.event;
  event.kind = KindOfAction(report.record.type);
  event.process = report.process[0];
  event.parent_process = report.process[1];
  event.pid = report.process[2];
  event.host_pid = report.process[3];
  event.number = report.record.connection.value_or(0);
  event.verdict = report.verdict;
  event.enforced = report.enforced;
  event.outcome = event.enforced >= PK_DENY ? PK_REFUSED : PK_HAPPENED;
  event.deciding_rule = report.deciding_rule;
  event.marks = report.marks;
  event.new_marks = report.new_marks;
  event.unknown = report.unknown;
  event.generation = report.generation;
  event.matched_count = report.rules.size();
  std::ranges::copy(report.rules, parsed.judged_.rules.begin());
  parsed.fields_ = FieldsOfAction(report.record);
  if (event.kind == PK_MODEL) RETURN_IF_ERROR(parsed.ReadPieces<ModelRecord>(pieces));
  if (event.kind == PK_TOOL) RETURN_IF_ERROR(parsed.ReadPieces<ToolRecord>(pieces));
  if (event.kind == PK_TOOL_RESULT) RETURN_IF_ERROR(parsed.ReadPieces<ToolResultRecord>(pieces));
  if (const auto* call = parsed.As<ToolRecord>(); call != nullptr && call->hosted)
    event.outcome = PK_HAPPENED;
  parsed.bytes_sent_ = report.record.bytes_sent.value_or(0);
  parsed.bytes_received_ = report.record.bytes_received.value_or(0);
  parsed.is_probe_ = report.record.probe.value_or(false);
  return parsed;
}

}  // namespace picket
