#include "gateway/judge.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

#include "base/event_loop.h"

namespace picket {

absl::Status Judge::SetRules(GatewayRules rules) {
  const auto take = [](std::string& bytes) {
    const std::string taken = std::exchange(bytes, {});
    return Tables{{taken.begin(), taken.end()}, {}};
  };
  rules_ = std::move(rules);
  ASSIGN_OR_RETURN(inspector_, Evaluator::Create(take(rules_.inspection), {}));
  if (!rules_.unlisted.empty()) {
    ASSIGN_OR_RETURN(unlisted_, Evaluator::Create(take(rules_.unlisted), {}));
  }
  Tables tables = take(rules_.tables);
  for (const auto& [number, expression] : rules_.inputs)
    tables.inputs.emplace_back(number, expression);
  // Rates carry over, except in a pod, whose new policy has different rules.
  if (evaluator_ && sandbox().attached == 0) {
    evaluator_->ReplaceTables(std::move(tables));
  } else {
    ASSIGN_OR_RETURN(evaluator_, Evaluator::Create(std::move(tables), {}));
  }
  return absl::OkStatus();
}

std::optional<pk_ticket> Judge::KernelTicket(uint32_t number) const {
  const pk_index_key key{sandbox().cgroup, number % PK_MAX_TICKETS};
  pk_ticket ticket{};
  bpf_attr request;
  std::memset(&request, 0, sizeof(request));
  request.map_fd = parts_.tickets.get();
  request.key = reinterpret_cast<uintptr_t>(&key);
  request.value = reinterpret_cast<uintptr_t>(&ticket);
  if (syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &request, sizeof(request)) != 0 ||
      ticket.number != number)
    return std::nullopt;
  return ticket;
}

std::optional<pk_ticket> Judge::TicketAt(uint32_t address) {
  const uint32_t number = address & PK_TICKET_MASK;
  if (address - number != PK_TICKET_BASE) return std::nullopt;
  std::optional<pk_ticket> ticket = KernelTicket(number);
  // Only the supervisor knows the processes behind a runtime, so the verdict is its to give.
  if (sandbox().runtime != 0)
    ticket = UnpackTicket(
        parts_.ask_supervisor(from_gateway::Authorize{number, PackTicket(ticket)}).ticket);
  while (rules_.generation < sandbox().binding.generation) parts_.await_control_message();
  return ticket;
}

Decision Judge::Decide(const pk_ticket& ticket, Event event) {
  static constexpr pk_lineage kUnknown{.unknown = PK_UNKNOWN_PROGRAM | PK_UNKNOWN_PARENT |
                                                  PK_UNKNOWN_ANCESTOR};
  // A lineage's bits belong to one policy's tables, so they are unknown after a pod's policy
  // changes.
  const bool outdated =
      sandbox().attached != 0 && ticket.generation != static_cast<uint16_t>(rules_.generation);
  event.lineage = outdated ? &kUnknown : &ticket.lineage;
  event.mono = MonotonicNow() - absl::Nanoseconds(sandbox().start_ns);
  evaluator_->SetMarkBits(sandbox().binding.marks);
  return evaluator_->Judge(event);
}

bool Judge::NeedsApproval(const Event& event) {
  return unlisted_ && unlisted_->Judge(event).verdict >= PK_DENY;
}

Decision Judge::DecisionFor(GatewayCheck check) const {
  const size_t rule = rules_.citations.size() - kGatewayChecks + static_cast<size_t>(check);
  return {.verdict = ActionOf(check),
          .enforced = ActionOf(check),
          .rules = {rule},
          .deciding_rule = rule,
          .marks = sandbox().binding.marks};
}

Inspection Judge::Inspect(const std::string& host, uint16_t port) {
  const pk_action verdict =
      inspector_->Judge({.kind = PK_HTTP, .host = host, .port = port}).verdict;
  if (verdict == PK_RECORD) return Inspection::kNone;
  return verdict == PK_DENY || port == 80 || port == 443 ? Inspection::kHttpOnly
                                                         : Inspection::kRules;
}

bool Judge::MayResolveTo(const Address& address, std::optional<uint16_t> port) const {
  if (!address.is_internal()) return true;
  const auto has_port = [port](const std::string& text) {
    const PortRange range = PortRange::Parse(text).value();
    return !port || (range.first <= port && port <= range.last);
  };
  return std::any_of(rules_.grants.begin(), rules_.grants.end(), [&](const AddressGrant& grant) {
    return Cidr::Parse(grant.cidr).value().Contains(address) &&
           (grant.ports.empty() || std::any_of(grant.ports.begin(), grant.ports.end(), has_port));
  });
}

bool Judge::CountUpload(uint64_t bytes) {
  const auto limit = static_cast<uint64_t>(parts_.upload_limit);
  const bool was_within = uploaded_ <= limit;
  uploaded_ += bytes;
  if (uploaded_ > limit && was_within) parts_.on_upload_limit();
  return uploaded_ <= limit;
}

ActionReport Judge::ReportOf(const pk_ticket& ticket, NetworkAction action,
                             const Decision& decision) const {
  ActionReport report{
      .record = std::move(action),
      .process = {ticket.process, ticket.parent_process, ticket.pid, ticket.host_pid},
      .verdict = static_cast<uint8_t>(decision.verdict),
      .enforced = static_cast<uint8_t>(decision.enforced),
      .rules = {decision.rules.begin(), decision.rules.end()},
      .deciding_rule = static_cast<uint16_t>(decision.deciding_rule),
      .marks = decision.marks,
      .new_marks = decision.new_marks,
      .unknown = decision.unknown,
      .generation = rules_.generation};
  if (decision.new_marks != 0 || decision.enforced >= PK_FREEZE) report.awaited = true;
  return report;
}

void Judge::DeliverReport(const ActionReport& report, absl::string_view pieces) {
  if (!Deliver(report, report.awaited.has_value(), pieces).ok()) _exit(1);
}

void Judge::Report(const pk_ticket& ticket, NetworkAction action, const Decision& decision) {
  DeliverReport(ReportOf(ticket, std::move(action), decision));
}

uint64_t Judge::ReportRequest(const pk_ticket& ticket, NetworkAction action,
                              const Decision& decision) {
  ActionReport report = ReportOf(ticket, std::move(action), decision);
  if ((decision.new_marks & ~decision.marks) == 0) report.request = ++requests_;
  DeliverReport(report);
  return report.request.value_or(0);
}

void Judge::ReportReply(const ReplyReport& report) {
  if (!Deliver(report, false).ok()) _exit(1);
}

void Judge::ReportFields(const pk_ticket& ticket, NetworkAction::Type type, const Json& fields,
                         const Decision& decision) {
  ActionReport report = ReportOf(ticket, {.type = type, .connection = ticket.number}, decision);
  if (type == NetworkAction::Type::kTool) report.awaited = true;
  DeliverReport(report, fields.dump(-1, ' ', false, Json::error_handler_t::replace));
}

absl::Status Judge::RegisterName(uint32_t index, const std::string& host, const Address& address) {
  NameReport name{index, host, address.ToString()};
  if (sandbox().runtime != 0) parts_.ask_supervisor(name);
  name.awaited = true;
  return Deliver(name, true);
}

void Judge::SignOff() { parts_.agent.Send(Encode(SignOffReport{})).IgnoreError(); }

absl::Status Judge::Deliver(const GatewayToAgent& message, bool awaited, absl::string_view pieces) {
  while (true) {
    absl::Status status;
    for (size_t at = 0; at < pieces.size() && status.ok(); at += PieceReport::kLargest) {
      const absl::string_view piece = pieces.substr(at, PieceReport::kLargest);
      status = parts_.agent.Send(Encode(PieceReport{{piece.begin(), piece.end()}, at == 0}));
    }
    if (status.ok()) status = parts_.agent.Send(Encode(message));
    if (status.ok() && awaited) status = AwaitReply();
    if (!absl::IsUnavailable(status)) return status;
    for (const uint64_t gone = agent_epoch_; agent_epoch_ == gone;) parts_.await_control_message();
  }
}

void Judge::SetAgent(Fd socket) {
  parts_.agent = Channel(std::move(socket));
  agent_epoch_++;
  parts_.on_marks();
}

absl::Status Judge::AwaitReply() {
  while (true) {
    ASSIGN_OR_RETURN(const Json json, parts_.agent.Receive());
    const absl::StatusOr<AgentToGateway> message = Decode<AgentToGateway>(json);
    // A kind of message that only a newer agent knows counts as a notice.
    if (!absl::IsUnimplemented(message.status())) RETURN_IF_ERROR(message.status());
    if (const auto* ack = message.ok() ? std::get_if<GatewayAck>(&*message) : nullptr)
      return ack->error ? Error(*ack->error) : absl::OkStatus();
    parts_.on_marks();
  }
}

bool Judge::ReadNotices() {
  const absl::StatusOr<std::optional<Json>> notice = parts_.agent.TryReceive();
  if (notice.ok() && notice->has_value()) parts_.on_marks();
  return notice.ok();
}

}  // namespace picket
