#include "sandbox-launcher/tiers/microvm/guest_event_source.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/descriptors.h"
#include "base/files.h"
#include "base/text.h"
#include "control/snapshot.h"
#include "policy/compile/egress_rules.h"
#include "sandbox-launcher/init/protocol.h"
#include "sandbox-launcher/supervisor/descriptor_kinds.h"
#include "sandbox-launcher/tiers/microvm/tunnel.h"

namespace picket {

namespace {

constexpr int kSilentSeconds = 20;
constexpr size_t kMaxUnsentPacketBytes = 4 << 20;

}  // namespace

GuestEventSource::GuestEventSource(Parts parts, std::unique_ptr<EventLoop> loop)
    : parts_(std::move(parts)),
      loop_(std::move(loop)),
      link_(*loop_, std::move(parts_.channel), kMaxGuestFrameBytes,
            [this](Frame type, absl::string_view body) { return OnFrame(type, body); }),
      streams_(*loop_, link_) {}

absl::StatusOr<std::unique_ptr<GuestEventSource>> GuestEventSource::Create(Parts parts) {
  ASSIGN_OR_RETURN(auto loop, EventLoop::Create());
  return std::unique_ptr<GuestEventSource>(new GuestEventSource(std::move(parts), std::move(loop)));
}

bool GuestEventSource::Await(const bool& done, absl::Duration timeout) {
  const absl::Duration deadline = MonotonicNow() + timeout;
  while (!done && link_.status().ok() && MonotonicNow() < deadline)
    loop_->Step(deadline - MonotonicNow());
  return done;
}

absl::Status GuestEventSource::Configure(GuestConfig config, absl::Duration timeout) {
  // A serial port loses what is sent before the guest has opened it.
  if (Await(said_hello_, timeout)) {
    config.time_ns = absl::ToUnixNanos(absl::Now());
    Order(config);
    Await(ready_, timeout);
  }
  if (!link_.status().ok()) return Error("the guest did not start: ", link_.status().message());
  if (!ready_)
    return Error(
        said_hello_ ? "the guest built no sandbox within " : "the guest did not boot within ",
        absl::FormatDuration(timeout));
  return WriteAll(parts_.init.get(), RawBytes(InitMessage{InitMessage::kReady}));
}

absl::Status GuestEventSource::Begin(EventResponder& responder) {
  responder_ = &responder;
  const UserspaceEvaluator& evaluator = responder.evaluator();
  bounds_ = {evaluator.policy().rules.size(), RulesInForce(evaluator.policy()).size(),
             evaluator.tables().marks.size()};
  RETURN_IF_ERROR(loop_->Watch(parts_.init.get(), [this] { OnSupervisor(); }));
  RETURN_IF_ERROR(loop_->Watch(parts_.tunnel.get(), [this] { OnTunnel(); }));
  CheckPulse();
  return responder.loop().Watch(loop_->fd(), [this] { CatchUp(); });
}

// Bounded, since the guest may write on.
void GuestEventSource::CatchUp() {
  for (int steps = 0; steps < 16 && loop_->Step(absl::ZeroDuration());) ++steps;
  responder_->forwarder().Flush();
  if (!link_.status().ok() && !std::exchange(ending_, true))
    responder_->EndUnseen(absl::StrCat("the guest was lost: ", link_.status().message()));
}

void GuestEventSource::CheckPulse() {
  silent_seconds_ = responder_->IsFrozen() ? 0 : silent_seconds_ + 1;
  if (silent_seconds_ > kSilentSeconds)
    link_.End(Error("it was silent for ", kSilentSeconds, " seconds"));
  responder_->loop().After(absl::Seconds(1), [this] {
    CheckPulse();
    CatchUp();
  });
}

absl::Status GuestEventSource::OnFrame(Frame type, absl::string_view body) {
  ASSIGN_OR_RETURN(GuestReport report, GuestReport::Parse(type, body, bounds_));
  if (type == Frame::kFailed) return Error(report.bytes);
  if (type == Frame::kHello) {
    said_hello_ = true;
  } else if (type == Frame::kReady && !std::exchange(ready_, true)) {
    sensor_load_time_ = absl::Nanoseconds(report.number);
  } else {
    return responder_ != nullptr ? OnReport(type, report) : Error("it spoke out of turn");
  }
  return absl::OkStatus();
}

absl::Status GuestEventSource::OnReport(Frame type, GuestReport& report) {
  UserspaceEvaluator& evaluator = responder_->evaluator();
  silent_seconds_ = 0;
  switch (type) {
    case Frame::kEvents:
      for (OwnedEvent& event : report.events) {
        // One date in the future would carry every later record with it.
        event.head.mono_ns =
            std::min<uint64_t>(event.head.mono_ns, absl::ToInt64Nanoseconds(evaluator.Mono()));
        responder_->forwarder().Add(event);
      }
      break;
    case Frame::kPulse:
      if (report.number > lost_)
        responder_->forwarder().AddGap(
            report.number - std::exchange(lost_, report.number),
            "the sandbox made events faster than its guest could send them");
      break;
    case Frame::kMarks:
      evaluator.ApplyMarks(report.number & ~evaluator.sandbox().binding.marks);
      break;
    case Frame::kTicket:
      OnTicket(report.ticket);
      break;
    case Frame::kKill:
      Respond(PK_KILL, report.number);
      break;
    case Frame::kSnapshot:
      snapshot_ = ReadGuestSnapshot(report.bytes);
      break;
    case Frame::kFreeze:
      Respond(PK_FREEZE, report.number);
      break;
    case Frame::kLimit:
      responder_->EndByLimit(kGuestLimits.at(report.number));
      break;
    case Frame::kLimitMet:
      responder_->NoteLimit(kGuestLimits.at(report.number));
      break;
    case Frame::kPacket:
      // One that does not fit is lost, as on any network.
      if (passes_packets_) WriteAll(parts_.tunnel.get(), report.bytes).IgnoreError();
      break;
    case Frame::kInit:
      send(parts_.init.get(), &report.init, sizeof(report.init), MSG_DONTWAIT | MSG_NOSIGNAL);
      break;
    case Frame::kData:
      return streams_.OnData(report.stream, report.bytes);
    case Frame::kRoom:
      streams_.OnRoom(report.stream, report.number);
      break;
    case Frame::kUnread:
      if (inputs_.contains(report.stream)) unread_[report.stream] = report.number;
      break;
    case Frame::kDenials:
      responder_->AskForDenials(report.number);
      break;
    case Frame::kBye:
      said_bye_ = true;
      break;
    default:
      return Error("it spoke out of turn");
  }
  return absl::OkStatus();
}

void GuestEventSource::Respond(pk_action action, size_t rule) {
  if (action == PK_FREEZE) responder_->FreezeByRule(rule);
  if (action != PK_KILL) return;
  passes_packets_ = false;
  responder_->EndByRule(rule);
}

// Judged on arrival, since marks that follow it in the channel came after it.
void GuestEventSource::OnTicket(pk_ticket ticket) {
  UserspaceEvaluator& evaluator = responder_->evaluator();
  tickets_.erase(ticket.number % PK_MAX_TICKETS);
  ticket.host_pid = 0;
  ticket.generation = evaluator.generation();
  if (ticket.kind == PK_CONNECT) {
    // Only the gateway says what a name stands for.
    if (ticket.destination.size > 0) {
      const auto known = names_.find(EventOfTicket(ticket).host);
      if (known == names_.end()) return;
      std::memcpy(ticket.destination.address, known->second.bytes.data(), sizeof(Address));
    }
    Event event = EventOfTicket(ticket);
    event.lineage = &ticket.lineage;
    OwnedEvent judged = evaluator.Judge(std::move(event));
    pk_event& head = judged.head;
    ticket.markings = evaluator.sandbox().markings + (head.new_marks != 0 ? 1 : 0);
    ticket.own_marks = head.new_marks & ~head.marks;
    evaluator.ApplyMarks(head.new_marks);
    if (head.enforced >= PK_DENY) {
      head.process = ticket.process;
      head.parent_process = ticket.parent_process;
      head.pid = ticket.pid;
      head.outcome = PK_REFUSED;
      head.error = ECONNREFUSED;
      responder_->forwarder().Add(judged);
      return Respond(static_cast<pk_action>(head.enforced), head.deciding_rule);
    }
  }
  tickets_[ticket.number % PK_MAX_TICKETS] = ticket;
}

std::optional<pk_ticket> GuestEventSource::AuthorizeConnection(
    uint32_t number, std::optional<pk_ticket> /*from_host*/) {
  // So that the process is in the trail before the gateway's records of it.
  responder_->forwarder().Flush();
  const auto known = tickets_.find(number % PK_MAX_TICKETS);
  if (known == tickets_.end() || known->second.number != number) return std::nullopt;
  return known->second;
}

void GuestEventSource::SetName(uint32_t index, const std::string& host, const Address& address) {
  names_.erase(std::exchange(names_by_index_[index], host));
  names_[host] = address;
  Order(GuestName{index, host, address.ToString()});
}

absl::Status GuestEventSource::ChangePolicy(uint64_t generation) {
  UserspaceEvaluator& evaluator = responder_->evaluator();
  RETURN_IF_ERROR(evaluator.ChangePolicy(generation));
  Order(GuestTables{evaluator.tables().bytes, generation, evaluator.policy().host_ports});
  return absl::OkStatus();
}

void GuestEventSource::OnSupervisor() {
  InitMessage message;
  const Received received = ReceiveWithFds(parts_.init.get(), &message, sizeof(message));
  if (message.type != InitMessage::kStart) return link_.Send(Frame::kInit, RawBytes(message));
  if (const absl::Status started =
          StartCommand(message.command, {received.fds.begin(), received.fds.end()});
      !started.ok())
    link_.End(started);
}

absl::Status GuestEventSource::StartCommand(int32_t number, std::vector<Fd> fds) {
  lseek(fds.at(kSpecFd).get(), 0, SEEK_SET);
  ASSIGN_OR_RETURN(const std::string spec,
                   ReadAll(fds[kSpecFd].get(), "the workload's command", 16 << 20));
  const bool is_main = number == kMainCommand;
  const mode_t input = StatusOf(is_main ? STDIN_FILENO : fds.at(kFirstWorkloadFd).get()).st_mode;
  GuestCommand order{
      .number = number, .spec = spec, .piped = S_ISFIFO(input) && (input & S_ISVTX) == 0};
  InitSpec head;
  spec.copy(reinterpret_cast<char*>(&head), sizeof(head));
  // Each is the null device, or has a stream. Two that share a pipe share that.
  std::map<ino_t, int> streams;
  for (size_t i = 0; kFirstWorkloadFd + i < fds.size(); ++i) {
    Fd& fd = fds[kFirstWorkloadFd + i];
    const struct stat info = StatusOf(fd.get());
    const auto [stream, is_new] = streams.emplace(info.st_ino, i);
    order.streams.push_back(S_ISFIFO(info.st_mode) ? stream->second : -1);
    if (!S_ISFIFO(info.st_mode) || !is_new) continue;
    if (AccessModeOf(fd.get()) == O_RDONLY) {
      order.inputs.push_back(stream->second);
      if (is_main) inputs_[i] = head.fd_numbers.at(i);
      streams_.AddSource(StreamOf(number, i), std::move(fd));
    } else {
      streams_.AddSink(StreamOf(number, i), std::move(fd));
    }
  }
  if (S_ISSOCK(StatusOf(fds[kExtraFd].get()).st_mode)) {
    streams_.AddSource(StreamOf(number, kTerminalPosition),
                       Fd(fcntl(fds[kExtraFd].get(), F_DUPFD_CLOEXEC, 0)));
    streams_.AddSink(StreamOf(number, kTerminalPosition), std::move(fds[kExtraFd]));
  }
  const UserspaceEvaluator& evaluator = responder_->evaluator();
  if (!is_main) {
    Order(order);
  } else {
    Order(GuestStart{.main = std::move(order),
                     .tables = evaluator.tables().bytes,
                     .mono_ns = absl::ToInt64Nanoseconds(evaluator.Mono()),
                     .host_ports = parts_.host_ports,
                     .marks = evaluator.sandbox().binding.marks});
  }
  return absl::OkStatus();
}

// The gateway sets a mark before it passes on the answer that earned it.
void GuestEventSource::ShareMarks() {
  const uint64_t marks = responder_->evaluator().sandbox().binding.marks;
  if (std::exchange(shared_marks_, marks) != marks) Order(GuestMarks{marks});
}

void GuestEventSource::OnTunnel() {
  const absl::string_view packet = ReadPacket(parts_.tunnel);
  ShareMarks();
  if (!packet.empty() && link_.unsent() < kMaxUnsentPacketBytes) link_.Send(Frame::kPacket, packet);
}

void GuestEventSource::PrepareShutdown(bool exited) {
  ending_ = true;
  passes_packets_ &= exited;
  if (responder_->IsFrozen()) return;
  Order(GuestEnd{exited});
  Await(said_bye_, parts_.shutdown_timeout);
}

void GuestEventSource::Finish() {
  passes_packets_ = false;
  loop_->Forget(parts_.tunnel.get());
  // The machine is dead, so this ends with the last that it wrote.
  Await(said_bye_, absl::Seconds(1));
  if (!said_bye_)
    responder_->forwarder().AddGap(std::nullopt,
                                   "the guest ended before it could report its last events");
  // A script that reads its own lines from this file goes on where the workload stopped.
  for (const auto& [stream, fd] : inputs_)
    lseek(fd, -static_cast<off_t>(streams_.Unused(stream, unread_[stream])), SEEK_CUR);
  if (const absl::Status handed = streams_.HandOver(); !handed.ok()) Say(handed.message());
  responder_->forwarder().Flush();
}

}  // namespace picket
