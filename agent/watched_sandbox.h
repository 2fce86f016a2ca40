// One sandbox or container as the agent has it. It joins the sensor's binding, the gateway's link
// and the controller to the trail.
#ifndef PICKET_AGENT_WATCHED_SANDBOX_H_
#define PICKET_AGENT_WATCHED_SANDBOX_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/api/messages.h"
#include "agent/node.h"
#include "agent/recording/freeze_log.h"
#include "agent/recording/gateway_link.h"
#include "agent/recording/sandbox_trail.h"
#include "agent/ring_account.h"
#include "control/sandbox_controller.h"

namespace picket {

// The bindings that an earlier agent made, by their runs.
using InheritedBindings = std::map<uint64_t, std::unique_ptr<Sensor::Binding>>;

class WatchedSandbox {
 public:
  using Notify = SandboxTrail::Notify;

  // Starts the trail, and notes the cgroups before they are made. `supervisor` is empty for a
  // container.
  static absl::StatusOr<std::unique_ptr<WatchedSandbox>> Reserve(const Node& node,
                                                                 ReserveRequest request,
                                                                 std::optional<pid_t> supervisor,
                                                                 const Notify& notify);
  // Carries on where an earlier agent left off, and takes its binding out of `bindings`.
  static absl::StatusOr<std::unique_ptr<WatchedSandbox>> Inherit(const Node& node,
                                                                 const RegistryEntry& entry,
                                                                 InheritedBindings& bindings,
                                                                 const Notify& notify);
  ~WatchedSandbox();

  // From here on the sensor judges the cgroup. `awaits_start` is as in BindRequest.
  absl::Status Arm(const ArmRequest& request, bool awaits_start = false);
  bool is_armed() const { return binding_ != nullptr; }

  // Returns the first descriptors that a gateway needs: its line to the agent, then its maps.
  absl::StatusOr<std::vector<Fd>> ConnectGateway();
  void DropGateway() {
    if (gateway_) gateway_->ReleaseRequests();
    gateway_.reset();
  }
  void HearGateway() {
    if (gateway_) gateway_->ReadSome();
  }

  void OnEvent(const EventView& event);
  // Records all of them or none, so that the sender can count what is refused.
  absl::Status RecordForwardedEvents(const ForwardedEvents& forwarded);
  // For `picket allow`.
  absl::Status ChangeEgress(const ChangePolicyRequest& request);
  // Puts a container, which must be frozen, under the request's policy, in a new piece of its
  // trail.
  absl::Status ChangePolicy(ReserveRequest request);
  bool IsPieceFull() const {
    return binding_ && trail_->IsPieceFull() && MonotonicNow() >= next_rotation_;
  }
  // Goes on in a new piece, so that retention can compress the old. It drains the ring.
  void RotateIfFull();
  // The same, whatever its size. A failure is logged.
  void Rotate();
  // Goes on in a new piece of the trail, under the same policy.
  absl::Status Rotate(StartRecord start);

  // Writes its records out, and freezes it if its trail has no room. Returns a notice of a new
  // freeze.
  std::optional<NoRoomNotice> FlushOrFreeze();
  // Records the freeze. Returns whether it is a rule's, and news.
  bool NoteFrozen(FrozenReport report);
  // Ends the agent's own freeze. A supervisor ends the rest when it is told.
  absl::Status Resume(const std::string& by);

  // Leaves the trail whole for the next agent. Call it with the events drained.
  void HandOver();
  // Ends the trail. Call it once the cgroup is empty and its events are drained.
  RunResult Finish(RunResult result);

  // A container has no supervisor, so its owner gives the controller a snapshot and hears of a
  // freeze.
  std::function<SnapshotRecord()> take_snapshot;
  std::function<void(const std::string& rule)> on_frozen_by_rule;

  SandboxController& controller() { return controller_; }
  Sensor::Binding& binding() { return *binding_; }
  SandboxTrail& trail() { return *trail_; }
  FreezeLog& freezes() { return freezes_; }
  Recorder& recorder() { return trail_->recorder(); }
  const RegistryEntry& entry() const { return trail_->entry(); }
  absl::Duration Mono() const { return trail_->Mono(); }

 private:
  WatchedSandbox(const Node& node, std::unique_ptr<SandboxTrail> trail, Notify notify);
  SandboxController::Parts ControllerParts();
  void TakeBinding(std::unique_ptr<Sensor::Binding> binding);
  // Call it whenever the recorder starts afresh, so that each piece has the first of each read.
  void ResetReadCache();
  void RecordTakeover();
  void RecordAllThatWaits(bool whole_gateway);
  absl::Status Flush(bool insists);

  Node node_;
  Notify notify_;
  std::unique_ptr<SandboxTrail> trail_;
  FreezeLog freezes_{*trail_};
  std::unique_ptr<Sensor::Binding> binding_;
  RingAccount account_;
  SandboxController controller_{ControllerParts()};
  std::unique_ptr<GatewayLink> gateway_;
  // These two wait for Arm.
  Anchors anchors_;
  Bytes tables_;
  uint64_t skipped_runs_ = 0;  // the sensor's count when it was bound
  absl::Duration next_rotation_;
};

}  // namespace picket

#endif  // PICKET_AGENT_WATCHED_SANDBOX_H_
