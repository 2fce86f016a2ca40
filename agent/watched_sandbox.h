// One sandbox, from the agent's side: from its reservation to the end of its trail.
#ifndef PICKET_AGENT_WATCHED_SANDBOX_H_
#define PICKET_AGENT_WATCHED_SANDBOX_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/api/reservation.h"
#include "agent/api/sandbox_registry.h"
#include "agent/metrics.h"
#include "agent/outputs.h"
#include "agent/recording/gateway_link.h"
#include "agent/recording/recorder.h"
#include "agent/recording/trail_budget.h"
#include "agent/recording/trail_flusher.h"
#include "agent/recording/trail_syncer.h"
#include "agent/recording/unfinished_trails.h"
#include "audit/trail/node_key.h"
#include "audit/trail/retention.h"
#include "audit/trail/state_folder.h"
#include "audit/trail/trail_writer.h"
#include "base/json.h"
#include "base/status.h"
#include "sensor/sensor.h"

namespace picket {

// What all of an agent's sandboxes share.
struct Node {
  // Records the events that are in the ring.
  void Drain() const {
    sensor.Drain();
    flush_trails();
  }

  const StateFolder& state;
  const NodeKey& key;
  const Retention& retention;
  Sensor& sensor;
  Metrics& metrics;
  Outputs& outputs;
  EventLoop& loop;
  TrailSyncer& syncer;
  UnfinishedTrails& unfinished;
  std::function<void()> flush_trails;
  std::function<void()> flush_later;  // within kFlushInterval
  std::function<void()> prune_now;
};

// What a later agent needs of a request to Reserve.
Json BriefOfRequest(const Json& request);

class WatchedSandbox {
 public:
  // Starts the trail, and notes the cgroups before the supervisor makes them.
  static absl::StatusOr<std::unique_ptr<WatchedSandbox>> Reserve(const Node& node, Json request,
                                                                 pid_t supervisor,
                                                                 const Recorder::Notify& notify);

  // Carries on where an earlier agent left off, with its binding if that is among `bindings`.
  static absl::StatusOr<std::unique_ptr<WatchedSandbox>> Inherit(
      const Node& node, const RegistryEntry& entry,
      std::map<uint64_t, std::unique_ptr<Sensor::Binding>>& bindings,
      const Recorder::Notify& notify);
  // Leaves the trail whole for the next agent. Call it with the events drained.
  void HandOver();

  // For the supervisor to hold, so that a later agent can tell that it is alive.
  Fd TakeLease() { return std::move(lease_); }

  // From here on, the sensor judges the cgroup. Returns the sandbox's slot.
  absl::StatusOr<uint32_t> Arm(const Json& request);

  // Returns the first descriptors that a gateway needs: its line to the agent, then its maps.
  absl::StatusOr<std::vector<Fd>> ConnectGateway();
  absl::Status ChangePolicy(const Json& request);
  void OnEvent(const EventView& event);
  // Records what a supervisor has learnt from gVisor or a guest: events, then any mark or gap.
  absl::Status RecordForwardedEvents(const Json& request);
  void NoteLimit(const Json& request);
  // Records a freeze for a `rule`, or for an `error` of the supervisor's. Returns whether a rule's
  // is news.
  bool NoteFrozen(const Json& request);
  // The supervisor's `error` is over.
  void NoteThawed();
  // Drops the agent's own reason for a freeze. Whoever froze it for another drops that.
  absl::Status Resume(const std::string& by);
  // Needs no help from the supervisor, which may be stopped or dead.
  void Kill();

  // Ends this piece of the trail, for `reason`, and goes on in the next. `request` is as for
  // Reserve; with tables, it changes a container's policy, and the container must be frozen.
  absl::Status Continue(Json request, const std::string& reason);
  bool IsPieceFull() const;
  // Continues with nothing changed, so that retention can compress what is old. It drains the ring.
  void RotateIfFull();
  // The request that began this trail, less its tables.
  absl::StatusOr<Json> RecallRequest() const;
  void DropGateway() { gateway_.reset(); }
  void HearGateway() {
    if (gateway_) gateway_->ReadSome();
  }
  Sensor::Binding& binding() { return *binding_; }
  Recorder& recorder() { return *recorder_; }
  absl::Duration Mono() const;
  TrailBudget& budget() { return budget_; }
  Freezer freezer() const { return binding_->FreezerOf(entry_.cgroups[0]); }

  // Writes its records out, and freezes it if its trail has no room. Returns the `held` notice
  // where that is news.
  std::optional<Json> FlushOrHold();

  // Call once the cgroup is empty and its events are drained. `end` has the fields of the last
  // record. Returns them, completed with what only the agent knows.
  Json Finish(Json end);

  const RegistryEntry& entry() const { return entry_; }
  // 0 until it is armed.
  uint64_t cgroup_id() const { return binding_ ? binding_->state().cgroup : 0; }

 private:
  explicit WatchedSandbox(const Node& node)
      : node_(node), budget_(SizesFor(node.state, node.retention)) {}
  absl::StatusOr<std::unique_ptr<TrailWriter>> BeginTrail(const std::string& path, absl::Time epoch,
                                                          absl::Duration mono, Json& start) const;
  void CarryMarks(const std::vector<std::string>& from, const std::vector<std::string>& to);
  void BeginRecording(const Json& brief, const Recorder::Notify& notify);
  void RecordTakeover();
  absl::Status Flush(bool insists);
  // Returns whether that is news.
  bool AddFreeze(const char* cause, const std::string& text);
  void RecordState(const Fields& why);

  Node node_;
  RegistryEntry entry_;
  std::string tier_;
  Anchors anchors_;
  std::vector<uint8_t> tables_;
  absl::Duration started_;
  uint64_t skipped_runs_ = 0;
  uint64_t run_ = 0;
  uint16_t generation_ = 0;  // of a container's policy, as its trail has it
  Fd lease_;
  TrailBudget budget_;
  off_t preamble_bytes_ = 0;  // of the piece: what it repeats of the one before
  absl::Duration next_rotation_;
  std::unique_ptr<TrailWriter> trail_;
  std::unique_ptr<Recorder> recorder_;
  std::optional<TrailFlusher> flusher_;
  std::unique_ptr<Sensor::Binding> binding_;
  Recorder::Notify notify_;
  std::unique_ptr<GatewayLink> gateway_;
};

}  // namespace picket

#endif  // PICKET_AGENT_WATCHED_SANDBOX_H_
