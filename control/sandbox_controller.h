// Kills, freezes and thaws one sandbox, and remembers why it ended. The supervisor, a guest and the
// agent each do all of that through one of these.
#ifndef PICKET_CONTROL_SANDBOX_CONTROLLER_H_
#define PICKET_CONTROL_SANDBOX_CONTROLLER_H_

#include <functional>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "audit/trail/run_result.h"
#include "audit/trail/sandbox_records.h"
#include "control/freezer.h"
#include "sensor/sensor.h"

namespace picket {

class SandboxController {
 public:
  struct Parts {
    std::string cgroup;
    // The ID of the rule at a position.
    std::function<std::string(size_t rule)> rule_id;
    // Waits until the cgroup's processes have stopped. By default it blocks for up to ten seconds.
    std::function<absl::Status()> await_frozen;
    // For a freeze by a rule: the first is called once all is still, and the second with its
    // result.
    std::function<SnapshotRecord()> take_snapshot;
    std::function<void(size_t rule, SnapshotRecord snapshot)> on_frozen;
    // Called each time that result() is set.
    std::function<void()> on_end = [] {};
    // Called before a kill that names no rule is blamed on the sensor, in case another process
    // began it. If so, it calls Kill with the true cause.
    std::function<void()> find_other_cause = [] {};
    // Kill only sets result(), since the owner must first shut a runtime down.
    bool kills_later = false;
    // A container engine pauses the cgroup by the same file, and Picket must not undo that.
    bool has_engine = false;
  };

  explicit SandboxController(Parts parts) : parts_(std::move(parts)) {}
  SandboxController(const SandboxController&) = delete;

  // Call it once the sensor has the sandbox. With the binding, a kill or a freeze also makes the
  // sensor's hooks refuse, from that moment on.
  void Attach(pk_sandbox& state, Sensor::Binding* binding = nullptr);

  // The first cause counts.
  void Kill(RunResult why);
  // These two also replace a plain exit, since news of their cause can arrive after the exit.
  void KillByRule(size_t rule);
  void KillByLateLimit(const std::string& limit);
  const std::optional<RunResult>& result() const { return result_; }

  // Returns without waiting for the processes to stop.
  absl::Status Freeze(FreezeReason reason);
  // Drops the reason, and thaws the sandbox if no other is left.
  absl::Status Thaw(FreezeReason reason) { return freezer().Thaw(reason); }
  absl::Status AwaitFrozen() const;
  Freezer freezer() {
    return {parts_.cgroup, state_ != nullptr ? state_->freeze_reasons : reasons_};
  }

  // Freezes it, takes a snapshot and reports that. If it cannot be frozen, it is killed.
  void FreezeByRule(size_t rule);
  // Only begins such a freeze, as the sensor does. FollowSensor, here or in the supervisor, ends
  // it.
  void BeginFreezeByRule(size_t rule);
  // Takes over a freeze by a rule that an earlier agent has completed.
  void AdoptFreezeByRule();
  std::optional<size_t> frozen_by() const { return frozen_by_; }
  // Ends a freeze by a rule.
  absl::Status Resume();

  // Whether the sensor has begun a kill or a freeze that FollowSensor has yet to finish.
  bool IsStopping() const;
  void FollowSensor();
  // Why the sensor has begun a kill, if it has. It touches no cgroup, so it serves for one that is
  // gone.
  std::optional<RunResult> SensorVerdict() const;

 private:
  void FollowEngine();
  void ForgetPlainExit();

  Parts parts_;
  pk_sandbox* state_ = nullptr;
  Sensor::Binding* binding_ = nullptr;
  uint32_t reasons_ = 0;  // until there is a state, which other processes share
  std::optional<size_t> frozen_by_;
  std::optional<RunResult> result_;
};

}  // namespace picket

#endif  // PICKET_CONTROL_SANDBOX_CONTROLLER_H_
