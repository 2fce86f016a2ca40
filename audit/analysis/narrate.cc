#include "audit/analysis/narrate.h"

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

namespace {

std::string Joined(const Record& record, const char* field) {
  return absl::StrJoin(record.Texts(field), ",");
}

std::string Destination(const Record& record) {
  if (!record.Number("/port")) return std::string(record.Text("/path"));
  const absl::string_view host =
      record.Text("/host").empty() ? record.Text("/ip") : record.Text("/host");
  const bool brackets = absl::StrContains(host, ':');
  return absl::StrCat(brackets ? "[" : "", host, brackets ? "]:" : ":",
                      record.Number("/port").value_or(0),
                      record.Text("/protocol") == "udp" ? "/udp" : "");
}

std::string NetworkSubject(const Record& record) {
  const absl::string_view type = record.Text("/type");
  if (type == "dns") return absl::StrCat("dns ", record.Text("/host"));
  const std::string place =
      absl::StrCat(record.Flag("/inbound") ? "to the published " : "", Destination(record));
  if (type == "http") {
    const std::string secrets = Joined(record, "/secrets");
    const absl::string_view method = record.Text("/method");
    return absl::StrCat("http ", method, method.empty() ? "" : " ", place, record.Text("/path"),
                        secrets.empty() ? "" : " with ", secrets);
  }
  if (type == "connect")
    return absl::StrCat(record.Flag("/already_open") ? "open connection " : "connect ", place);
  const absl::string_view error = record.Text("/error");
  return absl::StrCat("close ", place, ", ", record.Number("/bytes_sent").value_or(0),
                      " bytes sent, ", record.Number("/bytes_received").value_or(0), " received",
                      error.empty() ? "" : ": ", error);
}

std::string Subject(const Record& record) {
  const absl::string_view type = record.Text("/type");
  const int64_t status = record.Number("/status").value_or(0);
  if (type == "file") {
    const absl::string_view target = record.Text("/target");
    return absl::StrCat(Joined(record, "/access"), " ", record.Text("/path"),
                        target.empty() ? "" : " -> ", target);
  }
  if (type == "exec") return absl::StrCat("exec ", CommandLine(record.Texts("/args")));
  if (type == "connect" || type == "close" || type == "dns" || type == "http")
    return NetworkSubject(record);
  if (type == "process") return "found running";
  if (type == "policy") {
    if (!record.Text("/policy").empty())
      return absl::StrCat("the policy becomes ", record.Text("/policy"));
    const absl::string_view period = record.Text("/for");
    if (record.Flag("/expired"))
      return absl::StrCat("the allowance of ", record.Text("/allow"), " expired");
    return absl::StrCat(record.Text("/by"), " allowed ", record.Text("/allow"),
                        period.empty() ? "" : " for ", period);
  }
  if (type == "syscall")
    return absl::StrCat("syscall ", record.Text("/name"), "(", Joined(record, "/flags"), ")");
  if (type == "exit") return absl::StrCat("exit ", status);
  if (type == "start") {
    if (const absl::string_view previous = record.Text("/previous/trail"); !previous.empty())
      return absl::StrCat("start ", record.Text("/sandbox"), ", continued from ", previous);
    if (const absl::string_view name = record.Text("/pod/name"); !name.empty())
      return absl::StrCat("start ", record.Text("/sandbox"), " (pod ",
                          record.Text("/pod/namespace"), "/", name, ", container ",
                          record.Text("/pod/container"),
                          "): ", CommandLine(record.Texts("/command")));
    return absl::StrCat("start ", record.Text("/sandbox"), " (", record.Text("/tier"), " tier, ",
                        record.Text("/workspace"), "): ", CommandLine(record.Texts("/command")));
  }
  if (type == "end") {
    if (!record.Text("/next").empty()) return absl::StrCat("continued in ", record.Text("/next"));
    if (!record.Number("/status"))
      return absl::StrCat("end (", record.Text("/reason"), " ", record.Text("/rule"), ")");
    std::string cause = absl::StrCat(record.Text("/rule"), record.Text("/limit"));
    if (cause == record.Text("/reason")) cause.clear();
    return absl::StrCat("end with status ", status, " (", record.Text("/reason"),
                        cause.empty() ? "" : " ", cause, ")",
                        record.Text("/error").empty() ? "" : ": ", record.Text("/error"));
  }
  if (type == "limit")
    return absl::StrCat("limit ", record.Text("/limit"), " of ", record.Text("/value"), " was hit");
  if (type == "mark") return absl::StrCat("mark ", record.Text("/mark"));
  if (type == "state")
    return absl::StrCat("sandbox ", record.Text("/state"),
                        record.Text("/error").empty() ? "" : ": ", record.Text("/error"));
  if (type == "snapshot") {
    const Json snapshot = record.ToJson();
    return absl::StrCat("snapshot of ", FieldOf(snapshot, "processes").size(), " processes and ",
                        Counted(FieldOf(snapshot, "connections").size(), "connection"));
  }
  if (type == "agent") return "another agent took over";
  if (type == "gap") {
    const std::string count =
        record.Flag("/uncounted") ? "uncounted" : absl::StrCat(record.Number("/lost").value_or(0));
    return absl::StrCat("GAP: ", count, " events lost: ", record.Text("/reason"));
  }
  return std::string(type);
}

std::string Actor(const Record& record) {
  const absl::string_view invoked_as = record.Text("/process/invoked_as");
  return invoked_as.empty() ? "?" : NameOf(invoked_as);
}

}  // namespace

std::string NarrateAction(const Record& record) {
  constexpr size_t kLongest = 300;
  std::string subject = Subject(record);
  if (subject.size() > kLongest) subject = subject.substr(0, kLongest) + "...";
  if (record.Text("/type") != "exec" && record.Number("/process/pid"))
    absl::StrAppend(&subject, " by ", Actor(record).substr(0, kLongest));
  if (const std::string cut = Joined(record, "/truncated"); !cut.empty())
    absl::StrAppend(&subject, " [", cut, " too long to judge, so taken to match]");
  return Printable(subject);
}

std::string NarrateRecord(const Record& record) {
  const std::optional<int64_t> pid = record.Number("/process/pid");
  std::string line = absl::StrFormat(
      "%9.3fs  %-18s %s", static_cast<double>(record.Number("/mono").value_or(0)) / 1e9,
      pid ? absl::StrCat(Actor(record), "[", *pid, "]") : "picket", Subject(record));
  if (!record.Text("/errno").empty()) absl::StrAppend(&line, " (", record.Text("/errno"), ")");
  if (const std::string rules = Joined(record, "/rules"); !rules.empty()) {
    absl::StrAppend(&line, "  <- ", record.Text("/verdict"),
                    record.Text("/enforced").empty() ? "" : " (audit)", " by ", rules, ": ",
                    record.Text("/outcome"));
  }
  if (!record.Text("/why").empty()) absl::StrAppend(&line, "; ", record.Text("/why"));
  return Printable(line);
}

std::string NarrateSubject(const Record& record) { return Printable(Subject(record)); }

std::vector<std::string> NarrateSnapshot(const Record& record) {
  const Json snapshot = record.ToJson();
  std::vector<std::string> lines;
  for (const Json& process : FieldOf(snapshot, "processes")) {
    lines.push_back(Printable(absl::StrCat(
        TextOf(process, "program"), "[", NumberOf(process, "pid"), "], child of ",
        NumberOf(process, "parent_pid"), ": ", CommandLine(TextsOf(process, "args")))));
    for (const std::string& open : TextsOf(process, "open"))
      lines.push_back("  " + Printable(open));
  }
  for (const Json& open : FieldOf(snapshot, "connections"))
    lines.push_back(Printable(absl::StrCat("connection ", NumberOf(open, "connection"), " to ",
                                           TextOf(open, "host"), ":", NumberOf(open, "port"),
                                           " by ", NumberOf(open, "pid"))));
  return lines;
}

}  // namespace picket
