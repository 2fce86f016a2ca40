#include "audit/analysis/recorded_event.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "policy/syscalls.h"

namespace picket {

namespace {

void AssignText(std::string& text, absl::string_view view) {
  text.assign(view.data(), view.size());
}

void AssignTexts(std::vector<std::string>& texts, const TextList& views) {
  texts.resize(views.size());
  for (size_t i = 0; i < views.size(); ++i) AssignText(texts[i], views[i]);
}

template <size_t N>
uint32_t BitsNamed(absl::Span<const absl::string_view> given, const Names<N>& names) {
  uint32_t bits = 0;
  for (const absl::string_view name : given) {
    if (const size_t index = std::ranges::find(names, name) - names.begin(); index < N)
      bits |= 1U << index;
  }
  return bits;
}

// Sets the fields of a RecordedEvent that depend on the record's type. Returns the kind of event.
struct EventReader {
  using Kind = std::optional<pk_kind>;

  // A process that was found running counts as forked there, with its own program.
  Kind operator()(const OneOf<ForkRecord, ProcessRecord> auto& /*record*/) const { return PK_FORK; }
  Kind operator()(const ExitRecord& /*record*/) const { return PK_EXIT; }
  Kind operator()(const ConnectRecord& connect) const { return Network(connect, PK_CONNECT); }
  Kind operator()(const DnsRecord& dns) const { return Network(dns, PK_DNS); }
  Kind operator()(const HttpRecord& http) const { return Network(http, PK_HTTP); }

  Kind operator()(const ExecRecord& exec) const {
    AssignTexts(event.args, exec.args);
    if (exec.written) event.facts |= PK_WRITTEN;
    if (exec.stdin_.has_value())
      event.facts |= exec.stdin_ == "socket" ? PK_STDIN_SOCKET : PK_STDIN_PIPE;
    return PK_EXEC;
  }

  Kind operator()(const FileRecord& file) const {
    ReadPath(file);
    AssignText(event.target, file.target);
    event.access = BitsNamed(file.access, kAccessNames);
    // The `read` of a move was added by its verdict.
    if (!event.target.empty()) event.access &= ~PK_READ;
    event.facts |= BitsNamed({*file.origin}, kOriginNames) * PK_FROM_SANDBOX;
    if (file.exchange) event.flags = PK_EXCHANGE;
    AssignText(event.requested, file.requested);
    AssignText(event.symlink_target, file.symlink_target);
    AssignText(event.mode, file.mode);
    event.truncates = *file.truncates;
    return PK_FILE;
  }

  Kind operator()(const ListenRecord& listen) const {
    AssignText(event.path, listen.path);
    event.protocol = BitsNamed({listen.protocol}, kProtocolNames);
    event.port = listen.port.value_or(0);
    event.address = Address::Parse(listen.ip).value_or(Address());
    if (listen.outside) event.facts |= PK_OUTSIDE;
    return PK_LISTEN;
  }

  Kind operator()(const SyscallRecord& syscall) const {
    event.syscall = SyscallNumber(std::string(syscall.name));
    event.arguments = ArgumentsShowing(
        event.syscall, std::vector<std::string>(syscall.flags.begin(), syscall.flags.end()));
    event.facts = error.empty() ? 0 : PK_FAILED;
    return PK_SYSCALL;
  }

  Kind operator()(const ToolRecord& call) const {
    event.path = call.name;
    event.args = TextsOfInput(call.input);
    event.host = call.host;
    event.port = call.repeats.value_or(0);
    event.facts = call.mcp ? kMcpFact : 0;
    recorded.input_cut = call.input_cut.has_value();
    return PK_TOOL;
  }
  Kind operator()(const OneOf<ModelRecord, ToolResultRecord, CloseRecord, StartRecord, PolicyRecord,
                              MarkRecord, LimitRecord, StateRecord, SnapshotRecord, AgentRecord,
                              CommandRecord, QuestionRecord, MissingRecord, GapRecord,
                              CheckpointRecord, EndRecord, UnknownRecord> auto& /*record*/) const {
    return std::nullopt;
  }

  void ReadPath(const auto& record) const {
    AssignText(event.path, record.path);
    if (!record.exists.value_or(true)) event.facts &= ~PK_EXISTS;
    // An LSM hook resolves the path, and judges the call before it can fail.
    if (!error.empty() && !record.resolved.value_or(true))
      event.error = error == "EBUSY" || error == "EXDEV" || error == "EROFS" ? EBUSY : EINVAL;
  }

  pk_kind Network(const NetworkFields& network, pk_kind kind) const {
    ReadPath(network);
    AssignText(event.target, network.method);
    AssignText(event.host, network.host);
    event.protocol = BitsNamed({*network.protocol}, kProtocolNames);
    event.port = network.port.value_or(0);
    if (network.ip.has_value()) event.address = Address::Parse(network.ip).value_or(Address());
    if (network.outside) event.facts |= PK_OUTSIDE;
    if (network.refs) AssignTexts(event.args, *network.refs);
    event.counts = !network.already_open;
    recorded.probe = *network.probe;
    recorded.inbound = *network.inbound;
    recorded.of_gateway_check = network.why.has_value();
    return kind;
  }

  RecordedEvent& recorded;
  Event& event;
  absl::string_view error;
};

}  // namespace

bool RecordedEvent::Read(const Record& record) {
  const auto& [body, judgement, process] = record.exact();
  event.facts = PK_EXISTS;
  event.counts = true;
  event.access = event.protocol = event.flags = event.port = event.error = 0;
  event.address = {};
  for (std::string* text : {&event.path, &event.target, &event.host}) text->clear();
  event.args.clear();
  probe = inbound = of_gateway_check = input_cut = false;
  const std::optional<pk_kind> kind = std::visit(EventReader{*this, event, judgement.errno_}, body);
  if (!kind) return false;
  event.kind = *kind;
  event.mono = absl::Nanoseconds(record.header().mono);
  AssignText(event.program.path, process.program);
  AssignText(event.program.invoked_as, process.invoked_as);
  AssignText(event.program.interpreter, process.interpreter);
  // Whether the lineage was whole follows from the earlier records.
  event.unknown = BitsNamed(judgement.truncated, kUnknownNames) &
                  ~(PK_UNKNOWN_PARENT | PK_UNKNOWN_ANCESTOR | PK_UNKNOWN_RULES);
  AssignTexts(marks, judgement.marks);
  AssignTexts(rules, judgement.rules);
  const size_t action = std::ranges::find(kActionNames, judgement.verdict) - kActionNames.begin();
  verdict = action < kActionNames.size() ? static_cast<pk_action>(action) : PK_RECORD;
  of_runtime = judgement.by_runtime();
  return true;
}

}  // namespace picket
