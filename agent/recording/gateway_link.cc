#include "agent/recording/gateway_link.h"

#include <sys/socket.h>

#include <utility>

#include "agent/recording/gateway_record.h"
#include "bpf/abi.h"
#include "control/cgroup_tree.h"
#include "policy/address.h"

namespace picket {
namespace {

// Its longest record holds a path and a few names. This also bounds how deep one can nest.
constexpr size_t kMaxReportBytes = 16 << 10;

}  // namespace

GatewayLink::GatewayLink(Parts parts, Fd socket)
    : parts_(std::move(parts)), channel_(std::in_place, std::move(socket), kMaxReportBytes) {}

absl::StatusOr<std::unique_ptr<GatewayLink>> GatewayLink::Create(Parts parts, Fd socket) {
  std::unique_ptr<GatewayLink> link(new GatewayLink(std::move(parts), std::move(socket)));
  RETURN_IF_ERROR(link->parts_.loop.Watch(link->channel_->fd(), [self = link.get()] {
    self->ReadSome();
    self->parts_.flush();
  }));
  return link;
}

absl::Duration GatewayLink::Mono() const {
  return MonotonicNow() - absl::Nanoseconds(parts_.binding.state().start_ns);
}

void GatewayLink::Disconnect() {
  if (channel_) parts_.loop.Forget(channel_->fd());
  channel_.reset();
}

bool GatewayLink::ReadSome() {
  constexpr int kBatch = 64;
  for (int count = 0; channel_ && count < kBatch; ++count) {
    const absl::StatusOr<std::optional<Json>> received = channel_->TryReceive();
    if (received.ok() && !received->has_value()) return false;
    channel_->TakeFds();
    // What led to this message is still in the ring.
    parts_.sensor.Drain();
    if (received.ok() && Handle(**received).ok()) continue;
    // A gateway that cannot report ends itself.
    Disconnect();
    if (!signed_off_)
      parts_.recorder.AddUncountedGap(
          LossStage::kGateway, "the gateway died, and with it the records of its open connections",
          Mono());
  }
  return channel_.has_value();
}

absl::Status GatewayLink::Handle(const Json& message) {
  const std::string op = TextOf(message, "op");
  Json reply = {{"op", "reply"}};
  const pk_sandbox& state = parts_.binding.state();
  if (op == "record" && state.attached != 0 && !FieldOf(message, "rules").empty() &&
      FieldOf(message, "generation") != state.binding.generation) {
    parts_.recorder.AddGap(1, LossStage::kGateway, kJudgedByLastPolicy, Mono());
  } else if (op == "record") {
    ASSIGN_OR_RETURN(const GatewayRecord record,
                     GatewayRecord::Parse(message, parts_.recorder.rule_count()));
    parts_.recorder.OnGatewayRecord(record, Mono());
    Respond(record.event());
  } else if (op == "name") {
    const absl::Status named =
        parts_.binding.SetName(NumberOf(message, "index"), TextOf(message, "host"),
                               Address::Parse(TextOf(message, "ip")).value_or(Address()));
    if (!named.ok()) reply["error"] = std::string(named.message());
  } else if (op == "bye") {
    signed_off_ = true;
  } else {
    return Error("a message is malformed");
  }
  return message.contains("awaited") ? channel_->Send(reply) : absl::OkStatus();
}

void GatewayLink::Respond(const EventView& event) {
  parts_.binding.AddMarks(event->new_marks);
  NoteMarks();
  if (event->enforced < PK_FREEZE) return;
  // Done here, before the gateway answers, so that the workload does not run on meanwhile.
  if (event->enforced == PK_KILL) {
    parts_.binding.MarkKilled(event->deciding_rule);
    KillCgroup(parts_.cgroup).IgnoreError();
  } else if (parts_.binding.MarkFreezing(event->deciding_rule)) {
    parts_.binding.FreezerOf(parts_.cgroup).Freeze(FreezeReason::kRule).IgnoreError();
  }
  parts_.notify({{"op", "state"}});
}

void GatewayLink::NoteMarks() {
  const uint64_t marks = parts_.binding.state().binding.marks;
  if (channel_ && std::exchange(told_marks_, marks) != marks)
    channel_->Send({{"op", "marks"}}).IgnoreError();
}

void GatewayLink::Finish() {
  if (channel_) shutdown(channel_->fd(), SHUT_RD);
  while (ReadSome()) {
  }
}

}  // namespace picket
