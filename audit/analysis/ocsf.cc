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

Json OcsfFile(absl::string_view path) {
  return {{"name", NameOf(path)}, {"path", std::string(path)}, {"type_id", 0}};
}

Json OcsfProcess(const ProcessFields& process) {
  Json described = {{"uid", std::string(process.id)},
                    {"pid", process.pid.value_or(0)},
                    {"name", NameOf(process.invoked_as)},
                    {"file", OcsfFile(process.program)}};
  if (process.parent.has_value())
    described["parent_process"] = {{"uid", std::string(process.parent_id)},
                                   {"file", OcsfFile(process.parent)}};
  return described;
}

int FileActivityOf(const TextList& accesses) {
  for (const auto& [access, activity] : {std::pair("rename", 5),
                                         {"delete", 4},
                                         {"create", 1},
                                         {"link", 1},
                                         {"write", 3},
                                         {"chmod", 7}}) {
    if (std::ranges::count(accesses, absl::string_view(access)) > 0) return activity;
  }
  return 2;
}

// Adds the fields of the OCSF class that each type of record belongs to, and returns the class.
struct OcsfClassWriter {
  OcsfClass operator()(const DnsRecord& dns) const {
    AddEndpoints("resolver");
    event["query"] = {{"hostname", std::string(dns.host)}};
    return {4003, "DNS Activity", 1};
  }
  OcsfClass operator()(const ConnectRecord& connect) const {
    AddConnection(connect);
    return {4001, "Network Activity", record.judgement().happened() ? 1 : 5};
  }
  OcsfClass operator()(const ListenRecord& listen) const {
    AddConnection({.protocol = listen.protocol,
                   .ip = listen.ip,
                   .path = listen.path,
                   .port = listen.port,
                   .inbound = true});
    return {4001, "Network Activity"};
  }
  OcsfClass operator()(const CloseRecord& close) const {
    AddConnection(close);
    event["traffic"] = {{"bytes_out", close.bytes_sent.value_or(0)},
                        {"bytes_in", close.bytes_received.value_or(0)}};
    return {4001, "Network Activity", 2};
  }
  OcsfClass operator()(const HttpRecord& http) const {
    AddConnection(http);
    const int method =
        PositionIn(Names<8>{"CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "POST", "PUT", "TRACE"},
                   http.method, 99);
    event["http_request"] = {
        {"url", {{"hostname", std::string(http.host)}, {"path", std::string(http.path)}}}};
    if (method != 99) event["http_request"]["http_method"] = std::string(http.method);
    // OCSF requires a response, even where none came.
    event["http_response"] = {{"code", http.status.value_or(0)}};
    if (http.bytes_sent) event["http_request"]["length"] = *http.bytes_sent;
    if (http.bytes_received) event["http_response"]["length"] = *http.bytes_received;
    return {4002, "HTTP Activity", method};
  }
  OcsfClass operator()(const ToolRecord& call) const {
    AddApi(call.host, call.name)["request"] = {{"uid", call.id}};
    return {6003, "API Activity"};
  }
  OcsfClass operator()(const ModelRecord& turn) const {
    AddApi(turn.host,
           turn.model.value_or("model"))["response"] = {{"code", turn.status.value_or(0)}};
    return {6003, "API Activity"};
  }
  OcsfClass operator()(const FileRecord& file) const {
    event["file"] = OcsfFile(file.path);
    if (file.target.has_value()) event["file_result"] = OcsfFile(file.target);
    return {1001, "File System Activity", FileActivityOf(file.access)};
  }
  OcsfClass operator()(const SyscallRecord& syscall) const {
    event["kernel"] = {{"name", std::string(syscall.name)}, {"type_id", 2}};
    return {1003, "Kernel Activity", 4};
  }
  OcsfClass operator()(const ExecRecord& exec) const {
    AddProcessStartedByParent()["cmd_line"] = absl::StrJoin(exec.args, " ");
    return {1007, "Process Activity", 1};
  }
  OcsfClass operator()(const ForkRecord& /*record*/) const {
    AddProcessStartedByParent();
    return {1007, "Process Activity", 99};
  }
  OcsfClass operator()(const ExitRecord& exit) const {
    event["process"] = OcsfProcess(record.process());
    event["exit_code"] = exit.status;
    return {1007, "Process Activity", 2};
  }
  OcsfClass operator()(
      const OneOf<ToolResultRecord, StartRecord, ProcessRecord, PolicyRecord, MarkRecord,
                  LimitRecord, StateRecord, SnapshotRecord, AgentRecord, CommandRecord,
                  QuestionRecord, MissingRecord, GapRecord, CheckpointRecord, EndRecord,
                  UnknownRecord> auto& /*record*/) const {
    return {};
  }

  Json& AddProcessStartedByParent() const {
    Json process = OcsfProcess(record.process());
    if (process.contains("parent_process")) event["actor"]["process"] = process["parent_process"];
    return event["process"] = std::move(process);
  }

  Json& AddEndpoints(absl::string_view destination) const {
    event["src_endpoint"] = {{"name", std::string(record.header().sandbox)}};
    return event["dst_endpoint"] = {{"name", std::string(destination)}};
  }

  Json& AddApi(const std::string& host, const std::string& operation) const {
    AddEndpoints(host);
    return event["api"] = {{"operation", operation}, {"service", {{"name", host}}}};
  }

  void AddConnection(const NetworkFields& network) const {
    Json& destination = AddEndpoints(network.host.has_value() ? network.host
                                     : network.ip.has_value() ? network.ip
                                                              : network.path);
    if (!network.host.empty()) destination["hostname"] = std::string(network.host);
    if (network.ip.has_value())
      destination.update({{"ip", std::string(network.ip)}, {"port", network.port.value_or(0)}});
    event["connection_info"] = {{"protocol_name", std::string(network.protocol)},
                                {"direction_id", network.inbound ? 1 : (network.outside ? 2 : 0)}};
  }

  const Record& record;
  Json& event;
};

}  // namespace

void OcsfConverter::AddJudgement(const Judgement& judgement, Json& event) const {
  const bool happened = judgement.outcome.empty() || judgement.happened();
  const absl::string_view enforced =
      judgement.enforced.has_value() ? *judgement.enforced : judgement.verdict;
  const bool blocked = !happened && PositionIn(kActionNames, enforced, 0) > PK_DENY;
  event["status_id"] = happened ? 1 : 2;
  // Allowed or denied; and allowed, blocked or detected.
  event["action_id"] = blocked ? 2 : 1;
  event["disposition_id"] = blocked ? 2 : (judgement.is_violation() ? 15 : 1);
  if (!judgement.is_violation()) return;
  for (const absl::string_view rule : judgement.rules) {
    const auto known = severities_.find(std::string(rule));
    event["severity_id"] =
        std::max(event["severity_id"].get<int>(), known != severities_.end() ? known->second : 3);
  }
}

Json OcsfConverter::Convert(const Record& record) {
  if (const auto* start = record.As<StartRecord>()) {
    host_ = start->host.value_or("");
    user_ = start->caller ? start->caller->name : "";
    for (const Json& rule : FieldOf(start->policy, "rules"))
      severities_[TextOf(rule, "id")] = 1 + PositionIn(kSeverityNames, TextOf(rule, "severity"), 2);
  }
  absl::Time time;
  absl::ParseTime(absl::RFC3339_full, record.header().time, &time, nullptr);
  Json event = {
      {"time", absl::ToUnixMillis(time)},
      {"severity_id", 1},
      {"message", NarrateAction(record)},
      {"metadata",
       {{"version", "1.2.0"},
        {"product", {{"name", "Picket"}, {"vendor_name", "Picket"}, {"version", PICKET_VERSION}}},
        {"correlation_uid", std::string(record.header().sandbox)},
        {"sequence", record.seq()}}}};
  if (record.process().pid)
    event["actor"] = {{"user", {{"name", user_}}}, {"process", OcsfProcess(record.process())}};
  const OcsfClass kind = std::visit(OcsfClassWriter{record, event}, record.content().body);
  event.update({{"category_uid", kind.uid / 1000},
                {"class_uid", kind.uid},
                {"class_name", kind.name},
                {"activity_id", kind.activity},
                {"type_uid", kind.uid * 100 + kind.activity}});
  if (kind.activity == 99) event["activity_name"] = std::string(record.header().type);
  if (kind.uid != 0) {
    event["metadata"]["profiles"] = Json::array({"host", "security_control"});
    event["device"] = {{"hostname", host_}, {"type_id", 0}};
    AddJudgement(record.judgement(), event);
  }
  event["unmapped"] = record.ToJson();
  const CallTracker::Attribution attribution = calls_.Add(record);
  if (attribution.is_unexplained) event["unmapped"]["unexplained"] = true;
  if (attribution.call >= 0) {
    const CallTracker::Call& call = calls_.calls()[attribution.call];
    event["unmapped"].emplace("tool_call", call.id);
    event["enrichments"] =
        Json::array({{{"name", "tool_call"}, {"value", call.id}, {"data", call.summary}}});
  }
  return event;
}

}  // namespace picket
