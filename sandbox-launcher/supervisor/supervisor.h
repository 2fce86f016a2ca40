// Watches a running sandbox from outside its cgroup, and owns the decision to end it.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_SUPERVISOR_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_SUPERVISOR_H_

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "agent/api/client.h"
#include "audit/trail/run_result.h"
#include "base/event_loop.h"
#include "base/json.h"
#include "control/cgroup.h"
#include "control/event_source.h"
#include "policy/model.h"
#include "sandbox-launcher/init/init_link.h"
#include "sandbox-launcher/network/network.h"
#include "sandbox-launcher/supervisor/disk_watch.h"
#include "sandbox-launcher/supervisor/reporter.h"
#include "sandbox-launcher/supervisor/stdio.h"
#include "sandbox-launcher/supervisor/watchdog.h"
#include "sensor/sandbox_state_map.h"

namespace picket {

class Supervisor : public EventResponder {
 public:
  struct Parts {
    const Policy& policy;
    const Cgroup& cgroup;
    const SandboxStateMap& kernel;
    InitLink& init;
    AgentClient& agent;
    Stdio& stdio;
    Reporter& reporter;
    Network& network;
    EventSource* event_source;  // null, like the docket, where the sensor sees the workload
    UserspaceEvaluator* docket;
    const DiskWatch* disk;               // null without that limit
    std::unique_ptr<Watchdog> watchdog;  // null where it would have nothing to check
    // Finds the next agent. Fails with Unavailable while that may yet work.
    std::function<absl::Status()> rejoin;
    int caller_pid_fd;  // -1, or a process that the sandbox must not outlive
    std::function<std::string(int error)> explain_exec_failure;
  };

  // Sets every watch. Call it before the workload starts.
  static absl::StatusOr<std::unique_ptr<Supervisor>> Create(Parts parts);

  EventLoop& loop() override { return *loop_; }

  // Returns, with the sandbox's processes gone, the fields of the trail's last record.
  Json Run();

 private:
  Supervisor(Parts parts, std::unique_ptr<EventLoop> loop)
      : parts_(std::move(parts)), loop_(std::move(loop)) {}
  UserspaceEvaluator& docket() override { return *parts_.docket; }
  void EndByRule(size_t rule) override;
  void FreezeByRule(size_t rule) override;
  void EndByLimit(const std::string& limit) override;
  void NoteLimit(const std::string& limit) override;
  void EndUnseen(const std::string& cause) override;
  void KillProcess(int32_t pid) override { parts_.init.Send({InitMessage::kKill, pid}); }
  bool IsFrozen() const override { return freezer_.IsFrozen(); }

  absl::Status Watch();
  absl::Status WatchLimits();

  void OnInit();
  void OnAgent();
  void Rejoin();
  // Hears all that an agent has to say, even one that has yet to start.
  void CatchUp();
  void ReportLimit(const std::string& limit);
  void ReportFreeze();
  void OnNotice(const Json& notice);
  void OnSignal(int signal);
  void OnKernelState();
  void Allow(const Json& request);

  void Resume(std::initializer_list<FreezeReason> reasons);
  void CheckMemory();
  void HearWatchdog();
  void OnWatchdog(const WatchdogReport& report);
  void FreezeIfFenceWasPassed();

  void EndAfterExit();
  void EndByFailure(int status, const std::string& error);
  // The first cause counts.
  void End(int status, const Json& why);

  Parts parts_;
  const Freezer freezer_ = parts_.kernel.FreezerOf(parts_.cgroup.path());
  std::unique_ptr<EventLoop> loop_;
  Fd memory_events_;
  Fd pids_events_;
  std::set<std::string> limits_hit_;
  std::optional<int> exit_status_;
  int ending_signal_ = 0;
  std::optional<size_t> frozen_by_;  // a rule
  std::string fence_failure_;        // why the watchdog keeps it frozen
  bool fence_was_removed_ = false;
  std::optional<size_t> passed_fence_;  // a fenced rule against a change that was made all the same
  bool has_agent_ = true;
  Json snapshot_;
  Json end_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_SUPERVISOR_H_
