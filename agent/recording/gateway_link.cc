#include "agent/recording/gateway_link.h"

#include <sys/socket.h>

#include <utility>

#include "agent/recording/gateway_record.h"
#include "base/bounded_json.h"
#include "bpf/abi.h"
#include "policy/address.h"
#include "sensor/sandbox_state_map.h"

namespace picket {
namespace {

// Its longest record holds a path and a few names. This also bounds how deep one can nest.
constexpr size_t kMaxReportBytes = 16 << 10;
// A record under `model: full` has two long texts, each of which JSON can make six times as long.
constexpr size_t kMaxPiecedBytes = 64 << 20;

}  // namespace

GatewayLink::GatewayLink(Parts parts, Fd socket)
    : parts_(std::move(parts)),
      channel_(std::in_place, std::move(socket), kMaxReportBytes),
      requests_(
          parts_.node.loop, [this](const ActionReport& report) { Record(report).IgnoreError(); },
          parts_.node.flush_trails) {}

absl::StatusOr<std::unique_ptr<GatewayLink>> GatewayLink::Create(Parts parts, Fd socket) {
  std::unique_ptr<GatewayLink> link(new GatewayLink(std::move(parts), std::move(socket)));
  RETURN_IF_ERROR(link->parts_.node.loop.Watch(link->channel_->fd(), [self = link.get()] {
    self->ReadSome();
    self->parts_.node.flush_trails();
  }));
  return link;
}

void GatewayLink::Disconnect() {
  if (channel_) parts_.node.loop.Forget(channel_->fd());
  channel_.reset();
}

bool GatewayLink::ReadSome() {
  constexpr int kBatch = 64;
  for (int count = 0; channel_ && count < kBatch; ++count) {
    const absl::StatusOr<std::optional<Json>> received = channel_->TryReceive();
    if (received.ok() && !received->has_value()) return false;
    channel_->TakeFds();
    // What led to this message is still in the ring.
    parts_.node.sensor.Drain();
    if (received.ok() && Handle(**received).ok()) continue;
    // A gateway that cannot report ends itself.
    Disconnect();
    requests_.ReleaseAll();
    if (!signed_off_)
      parts_.trail.recorder().AddUncountedGap(
          LossStage::kGateway, "the gateway died, and with it the records of its open connections",
          parts_.trail.Mono());
  }
  return channel_.has_value();
}

absl::Status GatewayLink::Handle(const Json& message) {
  ASSIGN_OR_RETURN(const GatewayToAgent decoded, Decode<GatewayToAgent>(message));
  return std::visit(
      Overloaded{[this](const ActionReport& report) {
                   RETURN_IF_ERROR(Take(report));
                   return Acknowledge(report.awaited, absl::OkStatus());
                 },
                 [this](const NameReport& name) {
                   return Acknowledge(
                       name.awaited,
                       parts_.binding.SetName(name.index, name.host,
                                              Address::Parse(name.ip).value_or(Address())));
                 },
                 [this](const ReplyReport& reply) {
                   requests_.Update(reply);
                   return absl::OkStatus();
                 },
                 [this](const PieceReport& piece) {
                   if (piece.is_first) pieces_.clear();
                   pieces_.append(piece.bytes.begin(), piece.bytes.end());
                   return pieces_.size() <= kMaxPiecedBytes ? absl::OkStatus()
                                                            : Error("a record is too large");
                 },
                 [this](const SignOffReport&) {
                   signed_off_ = true;
                   return absl::OkStatus();
                 }},
      decoded);
}

absl::Status GatewayLink::Acknowledge(std::optional<bool> awaited, const absl::Status& outcome) {
  GatewayAck ack;
  if (!outcome.ok()) ack.error = std::string(outcome.message());
  return awaited ? channel_->Send(Encode(ack)) : absl::OkStatus();
}

absl::Status GatewayLink::Take(const ActionReport& report) {
  if (report.record.type == NetworkAction::Type::kClose)
    requests_.ReleaseOf(report.record.connection.value_or(0));
  if (!report.request || report.record.type != NetworkAction::Type::kHttp) return Record(report);
  const bool is_current = report.generation == parts_.binding.state().binding.generation;
  if (!is_current) return Record(report);
  ASSIGN_OR_RETURN(const GatewayRecord record,
                   GatewayRecord::Parse(report, parts_.trail.recorder().rule_count()));
  // Setting a mark again has open connections judged again, which must not wait for the reply.
  Respond(record.event());
  ActionReport held = report;
  held.new_marks = 0;
  requests_.Hold(*report.request, std::move(held));
  return absl::OkStatus();
}

absl::Status GatewayLink::Record(const ActionReport& report) {
  Recorder& recorder = parts_.trail.recorder();
  const pk_sandbox& state = parts_.binding.state();
  if (state.attached != 0 && !report.rules.empty() &&
      report.generation != state.binding.generation) {
    recorder.AddGap(1, LossStage::kGateway, kJudgedByLastPolicy, parts_.trail.Mono());
    return absl::OkStatus();
  }
  const std::string fields =
      report.record.type >= NetworkAction::Type::kModel ? std::exchange(pieces_, {}) : "";
  if (report.record.type == NetworkAction::Type::kGap) {
    ASSIGN_OR_RETURN(const Json gap, ParseBoundedJson(fields));
    recorder.AddUncountedGap(LossStage::kGateway, TextOf(gap, "reason"), parts_.trail.Mono());
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const GatewayRecord record,
                   GatewayRecord::Parse(report, recorder.rule_count(), fields));
  recorder.OnGatewayRecord(record, parts_.trail.Mono());
  Respond(record.event());
  return absl::OkStatus();
}

// This is done before the gateway gets its answer, so that the workload does not run on meanwhile.
void GatewayLink::Respond(const EventView& event) {
  AddMarks(parts_.binding.state(), event->new_marks);
  NoteMarks();
  if (event->enforced < PK_FREEZE) return;
  if (event->enforced == PK_KILL) {
    parts_.controller.KillByRule(event->deciding_rule);
  } else {
    parts_.controller.BeginFreezeByRule(event->deciding_rule);
  }
  parts_.notify(StateNotice{});
}

void GatewayLink::NoteMarks() {
  const uint64_t marks = parts_.binding.state().binding.marks;
  if (channel_ && std::exchange(told_marks_, marks) != marks)
    channel_->Send(Encode(MarksNotice{})).IgnoreError();
}

void GatewayLink::Finish() {
  if (channel_) shutdown(channel_->fd(), SHUT_RD);
  while (ReadSome()) {
  }
}

}  // namespace picket
