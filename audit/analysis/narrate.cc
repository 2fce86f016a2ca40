#include "audit/analysis/narrate.h"

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

namespace {

// The prefix and the text, or nothing if the text is empty.
std::string Prefixed(absl::string_view prefix, absl::string_view text) {
  return text.empty() ? "" : absl::StrCat(prefix, text);
}

std::string Destination(const NetworkFields& network) {
  const char* published = network.inbound ? "to the published " : "";
  if (!network.port) return absl::StrCat(published, network.path);
  const bool brackets = absl::StrContains(network.host_or_ip(), ':');
  return absl::StrCat(published, brackets ? "[" : "", network.host_or_ip(), brackets ? "]:" : ":",
                      *network.port, network.protocol == "udp" ? "/udp" : "");
}

std::string CallText(const ToolRecord& call) {
  for (const char* key : {"command", "cmd"}) {
    if (const std::string command = TextOf(call.input, key); !command.empty())
      return absl::StrCat(call.name, ": ", command);
  }
  if (call.input.empty()) return call.name;
  return absl::StrCat(call.name, ": ",
                      call.input.is_string() ? call.input.get<std::string>() : ToLine(call.input));
}

// What became of a request.
std::string ReplyText(const HttpRecord& http) {
  std::string text = http.status ? absl::StrCat(" -> ", *http.status) : "";
  if (http.bytes_sent && http.bytes_received)
    absl::StrAppend(&text, ", ", *http.bytes_sent, " bytes sent, ", *http.bytes_received,
                    " received");
  return text + Prefixed(": ", http.error);
}

// Says what happened, for each type of record.
struct SubjectWriter {
  std::string operator()(const FileRecord& file) const {
    return absl::StrCat(
        absl::StrJoin(file.access, ","), " ", file.path, Prefixed(" -> ", file.target),
        Prefixed(", a symlink to ", file.symlink_target), Prefixed(" to ", file.mode));
  }
  std::string operator()(const MissingRecord& missing) const {
    return absl::StrCat("found no ", absl::StrJoin(missing.paths, ", "),
                        Prefixed("; nor others in ", absl::StrJoin(missing.folders, ", ")));
  }
  std::string operator()(const ExecRecord& exec) const {
    return "exec " + CommandLineOf(exec.args);
  }
  std::string operator()(const ExitRecord& exit) const {
    return absl::StrCat("exit ", exit.status);
  }
  std::string operator()(const ProcessRecord& /*record*/) const { return "found running"; }
  std::string operator()(const SyscallRecord& syscall) const {
    return absl::StrCat("syscall ", syscall.name, "(", absl::StrJoin(syscall.flags, ","), ")");
  }
  std::string operator()(const ListenRecord& listen) const {
    return "listen " + Destination({.protocol = listen.protocol,
                                    .ip = listen.ip,
                                    .path = listen.path,
                                    .port = listen.port});
  }
  std::string operator()(const DnsRecord& dns) const { return absl::StrCat("dns ", dns.host); }
  std::string operator()(const HttpRecord& http) const {
    return absl::StrCat("http", Prefixed(" ", http.method), " ", Destination(http), http.path,
                        Prefixed(", pushing ", absl::StrJoin(http.refs.value_or(TextList()), ",")),
                        Prefixed(" with ", absl::StrJoin(http.secrets, ",")));
  }
  std::string operator()(const ToolRecord& call) const {
    return absl::StrCat(call.mcp ? "MCP tool " : (call.hosted ? "hosted tool " : "tool "),
                        CallText(call));
  }
  std::string operator()(const ToolResultRecord& result) const {
    return absl::StrCat(result.failed ? "error from " : "result of ", result.id, ", ",
                        Counted(result.bytes, "byte"));
  }
  std::string operator()(const ModelRecord& turn) const {
    std::string text =
        absl::StrCat("turn ", turn.turn, " of ", turn.model.value_or(turn.host), ": ");
    if (turn.status.value_or(200) / 100 != 2)
      return absl::StrCat(text, "status ", turn.status.value_or(0));
    if (turn.estimated) return absl::StrCat(text, "about ", turn.total_tokens, " tokens");
    if (!turn.input_tokens && !turn.output_tokens) return text + "no count of tokens";
    return absl::StrCat(
        text, turn.input_tokens.value_or(0), " tokens in, ", turn.output_tokens.value_or(0), " out",
        turn.cached_tokens > 0 ? absl::StrCat(", ", turn.cached_tokens.value_or(0), " cached")
                               : "");
  }
  std::string operator()(const ConnectRecord& connect) const {
    return (connect.already_open ? "open connection " : "connect ") + Destination(connect);
  }
  std::string operator()(const CloseRecord& close) const {
    return absl::StrCat("close ", Destination(close), ", ", close.bytes_sent.value_or(0),
                        " bytes sent, ", close.bytes_received.value_or(0), " received",
                        Prefixed(": ", close.error));
  }
  std::string operator()(const PolicyRecord& change) const {
    std::string entry = change.allow.value_or("");
    if (change.published)
      entry = absl::StrCat("the published port ", NumberOf(*change.published, "port"));
    if (change.host_port) entry = absl::StrCat("the host's port ", *change.host_port);
    if (change.mount) entry = "the folder " + *change.mount;
    if (change.policy && !change.policy->empty()) return "the policy becomes " + *change.policy;
    if (change.expired.value_or(false)) return absl::StrCat("the allowance of ", entry, " expired");
    return absl::StrCat(change.by, " allowed ", entry, Prefixed(" for ", change.for_.value_or("")));
  }
  std::string operator()(const StartRecord& start) const {
    if (start.previous && !start.previous->trail.empty())
      return absl::StrCat("start ", header.sandbox, ", continued from ", start.previous->trail);
    const std::string place =
        start.pod && !start.pod->name.empty()
            ? absl::StrCat("pod ", start.pod->namespace_, "/", start.pod->name, ", container ",
                           start.pod->container)
            : absl::StrCat(start.tier, " tier, ", start.workspace);
    return absl::StrCat("start ", header.sandbox, " (", place, ")",
                        Prefixed(": ", CommandLine(start.command)));
  }
  std::string operator()(const EndRecord& end) const {
    if (end.next && !end.next->empty()) return "continued in " + *end.next;
    if (!end.status) return absl::StrCat("end (", end.reason_name, " ", end.rule.value_or(""), ")");
    const std::string cause = end.rule.value_or("") + end.limit.value_or("");
    return absl::StrCat("end with status ", *end.status, " (", end.reason_name,
                        cause == end.reason_name ? "" : Prefixed(" ", cause), ")",
                        Prefixed(": ", end.error.value_or("")));
  }
  std::string operator()(const LimitRecord& limit) const {
    return absl::StrCat("limit ", limit.limit, " of ", limit.value, " was hit");
  }
  std::string operator()(const MarkRecord& mark) const { return absl::StrCat("mark ", mark.mark); }
  std::string operator()(const StateRecord& state) const {
    return absl::StrCat("sandbox ", state.state, Prefixed(": ", state.error.value_or("")));
  }
  std::string operator()(const SnapshotRecord& snapshot) const {
    return absl::StrCat(
        "snapshot of ", snapshot.processes.size(), " processes and ",
        Counted(snapshot.connections ? snapshot.connections->size() : 0, "connection"));
  }
  std::string operator()(const CommandRecord& command) const {
    if (command.state == CommandRecord::kStarted)
      return absl::StrCat(command.by, " started command ", command.number, ": ",
                          CommandLine(command.args));
    return absl::StrCat("command ", command.number, " ended with status ",
                        command.status.value_or(0), " (", command.reason.value_or(""), ")");
  }
  std::string operator()(const QuestionRecord& question) const {
    return absl::StrCat("question ", question.number, " on ", question.host, ":", question.port,
                        ": ", NamesOf(question.state).at(static_cast<size_t>(question.state)),
                        Prefixed(", by ", question.by.value_or("")));
  }
  std::string operator()(const AgentRecord& /*record*/) const { return "another agent took over"; }
  std::string operator()(const GapRecord& gap) const {
    return absl::StrCat("GAP: ", gap.uncounted ? "uncounted" : absl::StrCat(gap.lost),
                        " events lost: ", gap.reason);
  }
  std::string operator()(
      const OneOf<ForkRecord, CheckpointRecord, UnknownRecord> auto& /*record*/) const {
    return std::string(header.type);
  }

  const RecordHeader& header;
};

std::string Subject(const Record& record) {
  return std::visit(SubjectWriter{record.header()}, record.content().body);
}

// Two requests that differ only in their replies are the same action, but not the same line.
std::string SubjectWithReply(const Record& record) {
  const auto* http = record.As<HttpRecord>();
  return Subject(record) + (http != nullptr ? ReplyText(*http) : "");
}

std::string Actor(const Record& record) {
  return record.process().invoked_as.empty() ? "?" : NameOf(record.process().invoked_as);
}

}  // namespace

std::string CommandLineOf(const TextList& args) {
  return CommandLine(std::vector<std::string>(args.begin(), args.end()));
}

std::string NarrateAction(const Record& record) {
  constexpr size_t kLongest = 300;
  std::string subject = Subject(record);
  if (subject.size() > kLongest) subject = subject.substr(0, kLongest) + "...";
  if (!record.Is<ExecRecord>() && record.process().pid)
    absl::StrAppend(&subject, " by ", Actor(record).substr(0, kLongest));
  if (const std::string cut = absl::StrJoin(record.judgement().truncated, ","); !cut.empty())
    absl::StrAppend(
        &subject, " [",
        record.Is<ToolRecord>() && cut == "args" ? "input is not JSON" : cut + " too long to judge",
        ", so taken to match]");
  return Printable(subject);
}

std::string NarrateRecord(const Record& record) {
  const Judgement& judgement = record.judgement();
  const std::optional<int64_t> pid = record.process().pid;
  std::string line = absl::StrFormat(
      "%9.3fs  %-18s %s", static_cast<double>(record.header().mono) / 1e9,
      pid ? absl::StrCat(Actor(record), "[", *pid, "]") : "picket", SubjectWithReply(record));
  if (const auto* exec = record.As<ExecRecord>();
      exec != nullptr && exec->tool_link != ToolLink::kAncestor)
    line += Prefixed("  # for ", exec->tool_call);
  if (const auto* call = record.As<ToolRecord>()) line += Prefixed("  # ", call->id);
  if (!judgement.errno_.empty()) absl::StrAppend(&line, " (", judgement.errno_, ")");
  if (!judgement.rules.empty()) {
    absl::StrAppend(&line, "  <- ", judgement.verdict, judgement.enforced.empty() ? "" : " (audit)",
                    " by ", absl::StrJoin(judgement.rules, ","), ": ", judgement.outcome);
  }
  if (const NetworkFields* network = record.network()) line += Prefixed("; ", network->why);
  if (const auto* mark = record.As<MarkRecord>()) line += Prefixed("; ", mark->why);
  return Printable(line);
}

std::string NarrateSubject(const Record& record) { return Printable(SubjectWithReply(record)); }

std::string NarrateCall(const ToolRecord& call) {
  constexpr size_t kLongest = 200;
  const std::string text = CallText(call);
  return Printable(text.size() > kLongest ? text.substr(0, kLongest) + "..." : text);
}

std::vector<std::string> NarrateSnapshot(const SnapshotRecord& snapshot) {
  const std::vector<std::string> none;
  std::vector<std::string> lines;
  for (const SnapshotProcess& process : snapshot.processes) {
    lines.push_back(Printable(absl::StrCat(process.program, "[", process.pid, "], child of ",
                                           process.parent_pid, ": ",
                                           CommandLine(process.args.value_or(none)))));
    for (const std::string& open : process.open.value_or(none))
      lines.push_back("  " + Printable(open));
  }
  if (!snapshot.connections) return lines;
  for (const SnapshotConnection& open : *snapshot.connections)
    lines.push_back(Printable(absl::StrCat("connection ", open.connection, " to ", open.host, ":",
                                           open.port, " by ", open.pid)));
  return lines;
}

}  // namespace picket
