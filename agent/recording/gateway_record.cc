#include "agent/recording/gateway_record.h"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "policy/model.h"

namespace picket {
namespace {

uint64_t Unsigned(const Json& value) { return value.is_number() ? value.get<uint64_t>() : 0; }

Fields KnownFieldsOf(const Json& record) {
  Fields fields;
  for (const char* name : {"protocol", "host", "ip", "method", "path", "why", "error"}) {
    if (record.contains(name)) fields.Text(name, TextOf(record, name));
  }
  for (const char* name : {"port", "connection", "bytes_sent", "bytes_received"}) {
    if (record.contains(name)) fields.Number(name, NumberOf(record, name));
  }
  for (const char* name : {"outside", "inbound", "already_open", "probe"}) {
    if (FieldOf(record, name) == true) fields.Flag(name, true);
  }
  if (const std::vector<std::string> secrets = TextsOf(record, "secrets"); !secrets.empty())
    fields.Texts("secrets", std::vector<absl::string_view>(secrets.begin(), secrets.end()));
  return fields;
}

}  // namespace

absl::StatusOr<GatewayRecord> GatewayRecord::Parse(const Json& report, size_t rules) {
  static const std::map<std::string, uint8_t> kKinds = {
      {"connect", PK_CONNECT}, {"dns", PK_DNS}, {"http", PK_HTTP}, {"close", kCloseKind}};
  const auto number = [&report](const char* name) { return Unsigned(FieldOf(report, name)); };
  const Json& record = FieldOf(report, "record");
  const Json& process = FieldOf(report, "process");
  const Json& matched = FieldOf(report, "rules");
  const auto kind = kKinds.find(TextOf(record, "type"));
  if (kind == kKinds.end() || !process.is_array() || process.size() != 4 || !matched.is_array() ||
      matched.size() > PK_MAX_MATCHED || number("verdict") > PK_KILL ||
      number("enforced") > number("verdict") || number("deciding_rule") >= rules ||
      std::any_of(matched.begin(), matched.end(),
                  [rules](const Json& rule) { return Unsigned(rule) >= rules; }))
    return Error("a record is malformed");

  GatewayRecord parsed;
  pk_event& event = parsed.judged_.event;
  event.kind = kind->second;
  event.process = Unsigned(process[0]);
  event.parent_process = Unsigned(process[1]);
  event.pid = Unsigned(process[2]);
  event.host_pid = Unsigned(process[3]);
  event.number = NumberOf(record, "connection");
  event.verdict = number("verdict");
  event.enforced = number("enforced");
  event.outcome = event.enforced >= PK_DENY ? PK_REFUSED : PK_HAPPENED;
  event.deciding_rule = number("deciding_rule");
  event.marks = number("marks");
  event.new_marks = number("new_marks");
  event.unknown = number("unknown");
  event.generation = number("generation");
  for (const Json& rule : matched) parsed.judged_.rules.at(event.matched_count++) = Unsigned(rule);
  parsed.fields_ = KnownFieldsOf(record);
  parsed.bytes_sent_ = Unsigned(FieldOf(record, "bytes_sent"));
  parsed.bytes_received_ = Unsigned(FieldOf(record, "bytes_received"));
  parsed.is_probe_ = FieldOf(record, "probe") == true;
  return parsed;
}

}  // namespace picket
