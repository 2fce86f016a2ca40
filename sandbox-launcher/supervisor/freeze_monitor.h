// Tells the user and the agent when a launched sandbox is frozen and why, and thaws it again.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_FREEZE_MONITOR_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_FREEZE_MONITOR_H_

#include <optional>
#include <string>

#include "sandbox-launcher/supervisor/agent_link.h"
#include "sandbox-launcher/supervisor/job_control.h"

namespace picket {

class FreezeMonitor {
 public:
  // `on_thawed` is called whenever a reason has been dropped, unless a rule still has it frozen.
  FreezeMonitor(const Policy& policy, SandboxController& controller, AgentLink& agent,
                JobControl& job, Reporter& reporter, std::function<void()> on_thawed)
      : policy_(policy),
        controller_(controller),
        agent_(agent),
        job_(job),
        reporter_(reporter),
        on_thawed_(std::move(on_thawed)) {}

  void OnFrozenByRule(size_t rule, SnapshotRecord snapshot);
  void OnNoRoom(const NoRoomNotice& notice);
  // An operator has resumed the sandbox.
  void OnResume();
  // Repeats any freeze to a new agent, and ends the freeze that waited for one.
  void OnNewAgent();

  // For `picket watch`. The second fails while there is another cause.
  absl::Status FreezeForOwner(const std::string& by);
  absl::Status ThawForOwner();

  // The watchdog's reports.
  void OnFenceRemoved();
  void OnFenceLost(const std::string& why);
  void OnFenceRestored();
  // Without LSM hooks, a call can get through between the host's save and the watchdog's freeze.
  // The first of these notes such a violation, and the second then freezes the sandbox.
  void NoteViolation(const ViolationNotice& notice);
  void FreezeIfFenceWasPassed();

 private:
  void Thaw(FreezeReason reason);

  const Policy& policy_;
  SandboxController& controller_;
  AgentLink& agent_;
  JobControl& job_;
  Reporter& reporter_;
  std::function<void()> on_thawed_;
  std::optional<FrozenReport> by_rule_;
  std::optional<FrozenReport> by_fence_;
  std::optional<FrozenReport> by_owner_;
  bool fence_was_removed_ = false;
  std::optional<size_t> passed_rule_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_FREEZE_MONITOR_H_
