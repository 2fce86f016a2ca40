// Watches the limits that the kernel holds a sandbox to, and reports each limit that is hit, once.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_LIMIT_MONITOR_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_LIMIT_MONITOR_H_

#include <set>
#include <string>

#include "base/timer.h"
#include "control/cgroup.h"
#include "sandbox-launcher/mounts/private_folders.h"
#include "sandbox-launcher/supervisor/agent_link.h"
#include "sandbox-launcher/supervisor/oom_watch.h"

namespace picket {

class LimitMonitor {
 public:
  LimitMonitor(EventLoop& loop, const Policy& policy, const Cgroup& cgroup,
               const PrivateFolders& private_folders, SandboxController& controller,
               AgentLink& agent, Reporter& reporter)
      : loop_(loop),
        limits_(policy.limits),
        oom_(cgroup, policy.oom_kill),
        cgroup_(cgroup),
        private_folders_(private_folders),
        controller_(controller),
        agent_(agent),
        reporter_(reporter) {}

  absl::Status Watch();
  // A sandbox without a process fills no disk, so nothing wakes up to check it.
  void OnIdle() { room_timer_.Cancel(); }
  void OnCommand() {
    if (!room_timer_.is_set()) CheckRoom();
  }
  // Acts if the kernel has killed a process for want of memory. `vital` is as for OomWatch.
  void CheckMemory(bool vital = false);
  void Note(const std::string& limit);
  // For a new agent.
  void ReportAgain();
  // Adds the limits that were hit, and the resources that were used, once the sandbox is empty.
  void Finish(RunResult& result);

 private:
  void CheckRoom();
  void Report(const std::string& limit) {
    agent_.Send(LimitReport{limit, LimitValue(limits_, limit)});
  }

  EventLoop& loop_;
  Timer room_timer_{loop_};
  const Limits& limits_;
  OomWatch oom_;
  const Cgroup& cgroup_;
  const PrivateFolders& private_folders_;
  SandboxController& controller_;
  AgentLink& agent_;
  Reporter& reporter_;
  Fd memory_events_;
  Fd pids_events_;
  std::set<std::string> hit_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_LIMIT_MONITOR_H_
