#include "audit/analysis/ocsf.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "audit/analysis/narrate.h"
#include "base/files.h"
#include "policy/model.h"

namespace picket {

namespace {

struct OcsfClass {
  int uid = 0;
  const char* name = "Base Event";
  int activity = 99;  // other
};

template <size_t N>
int PositionIn(const Names<N>& names, absl::string_view name, int otherwise) {
  const size_t index = std::ranges::find(names, name) - names.begin();
  return index < N ? static_cast<int>(index) + 1 : otherwise;
}

Json OcsfFile(const std::string& path) {
  return {{"name", NameOf(path)}, {"path", path}, {"type_id", 0}};
}

Json OcsfProcess(const Json& process) {
  Json described = {{"uid", TextOf(process, "id")},
                    {"pid", NumberOf(process, "pid")},
                    {"name", NameOf(TextOf(process, "invoked_as"))},
                    {"file", OcsfFile(TextOf(process, "program"))}};
  if (process.contains("parent"))
    described["parent_process"] = {{"uid", TextOf(process, "parent_id")},
                                   {"file", OcsfFile(TextOf(process, "parent"))}};
  return described;
}

int FileActivityOf(const std::vector<std::string>& accesses) {
  for (const auto& [access, activity] : {std::pair("rename", 5),
                                         {"delete", 4},
                                         {"create", 1},
                                         {"link", 1},
                                         {"write", 3},
                                         {"chmod", 7}}) {
    if (std::ranges::count(accesses, access) > 0) return activity;
  }
  return 2;
}

OcsfClass AddNetworkFields(const Json& record, Json& event) {
  const std::string type = TextOf(record, "type");
  const std::string host = TextOf(record, "host");
  event["src_endpoint"] = {{"name", TextOf(record, "sandbox")}};
  Json& destination = event["dst_endpoint"] = {
      {"name", type == "dns"
                   ? "resolver"
                   : TextOf(record, "host", TextOf(record, "ip", TextOf(record, "path")))}};
  if (type == "dns") {
    event["query"] = {{"hostname", host}};
    return {4003, "DNS Activity", 1};
  }
  if (!host.empty()) destination["hostname"] = host;
  if (record.contains("ip"))
    destination.update({{"ip", TextOf(record, "ip")}, {"port", NumberOf(record, "port")}});
  event["connection_info"] = {
      {"protocol_name", TextOf(record, "protocol")},
      {"direction_id", record.contains("inbound") ? 1 : (record.contains("outside") ? 2 : 0)}};
  if (type == "close")
    event["traffic"] = {{"bytes_out", NumberOf(record, "bytes_sent")},
                        {"bytes_in", NumberOf(record, "bytes_received")}};
  if (type != "http")
    return {4001, "Network Activity",
            type == "close" ? 2 : (TextOf(record, "outcome") == "happened" ? 1 : 5)};
  const int method =
      PositionIn(Names<8>{"CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "POST", "PUT", "TRACE"},
                 TextOf(record, "method"), 99);
  event["http_request"] = {{"url", {{"hostname", host}, {"path", TextOf(record, "path")}}}};
  if (method != 99) event["http_request"]["http_method"] = TextOf(record, "method");
  // Required, though Picket does not record it.
  event["http_response"] = {{"code", 0}};
  return {4002, "HTTP Activity", method};
}

OcsfClass AddClassFields(const Json& record, Json& event) {
  const std::string type = TextOf(record, "type");
  if (type == "connect" || type == "close" || type == "dns" || type == "http")
    return AddNetworkFields(record, event);
  if (type == "file") {
    event["file"] = OcsfFile(TextOf(record, "path"));
    if (record.contains("target")) event["file_result"] = OcsfFile(TextOf(record, "target"));
    return {1001, "File System Activity", FileActivityOf(TextsOf(record, "access"))};
  }
  if (type == "syscall") {
    event["kernel"] = {{"name", TextOf(record, "name")}, {"type_id", 2}};
    return {1003, "Kernel Activity", 4};
  }
  if (type != "exec" && type != "fork" && type != "exit") return {};
  Json& process = event["process"] = OcsfProcess(FieldOf(record, "process"));
  if (type == "exec") process["cmd_line"] = absl::StrJoin(TextsOf(record, "args"), " ");
  if (type == "exit") event["exit_code"] = NumberOf(record, "status");
  if (process.contains("parent_process") && type != "exit")
    event["actor"]["process"] = Json(event["process"]["parent_process"]);
  return {1007, "Process Activity", type == "exit" ? 2 : (type == "exec" ? 1 : 99)};
}

}  // namespace

void OcsfConverter::AddJudgement(const Json& record, Json& event) const {
  const std::string verdict = TextOf(record, "verdict", "allow");
  const bool happened = TextOf(record, "outcome", "happened") == "happened";
  const bool blocked =
      !happened && PositionIn(kActionNames, TextOf(record, "enforced", verdict), 0) > PK_DENY;
  event["status_id"] = happened ? 1 : 2;
  // Allowed or denied; and allowed, blocked or detected.
  event["action_id"] = blocked ? 2 : 1;
  event["disposition_id"] = blocked ? 2 : (verdict == "allow" ? 1 : 15);
  for (const std::string& rule :
       verdict == "allow" ? std::vector<std::string>() : TextsOf(record, "rules"))
    event["severity_id"] = std::max(event["severity_id"].get<int>(),
                                    severities_.contains(rule) ? severities_.at(rule) : 3);
}

Json OcsfConverter::Convert(const Record& record) {
  Json fields = record.ToJson();
  if (TextOf(fields, "type") == "start") {
    host_ = TextOf(fields, "host");
    user_ = TextOf(FieldOf(fields, "caller"), "name");
    for (const Json& rule : FieldOf(FieldOf(fields, "policy"), "rules"))
      severities_[TextOf(rule, "id")] = 1 + PositionIn(kSeverityNames, TextOf(rule, "severity"), 2);
  }
  absl::Time time;
  absl::ParseTime(absl::RFC3339_full, TextOf(fields, "time"), &time, nullptr);
  Json event = {
      {"time", absl::ToUnixMillis(time)},
      {"severity_id", 1},
      {"message", NarrateAction(record)},
      {"metadata",
       {{"version", "1.2.0"},
        {"product", {{"name", "Picket"}, {"vendor_name", "Picket"}, {"version", PICKET_VERSION}}},
        {"correlation_uid", TextOf(fields, "sandbox")},
        {"sequence", NumberOf(fields, "seq")}}}};
  if (fields.contains("process"))
    event["actor"] = {{"user", {{"name", user_}}}, {"process", OcsfProcess(fields["process"])}};
  const OcsfClass kind = AddClassFields(fields, event);
  event.update({{"category_uid", kind.uid / 1000},
                {"class_uid", kind.uid},
                {"class_name", kind.name},
                {"activity_id", kind.activity},
                {"type_uid", kind.uid * 100 + kind.activity}});
  if (kind.activity == 99) event["activity_name"] = TextOf(fields, "type");
  if (kind.uid != 0) {
    event["metadata"]["profiles"] = Json::array({"host", "security_control"});
    event["device"] = {{"hostname", host_}, {"type_id", 0}};
    AddJudgement(fields, event);
  }
  event["unmapped"] = std::move(fields);
  return event;
}

}  // namespace picket
