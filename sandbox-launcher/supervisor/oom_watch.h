// Decides what it means for a sandbox that the kernel has killed a process for want of memory.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_OOM_WATCH_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_OOM_WATCH_H_

#include <utility>

#include "base/event_loop.h"
#include "control/cgroup.h"

namespace picket {

class OomWatch {
 public:
  enum Finding { kNothing, kKilledProcess, kEndsSandbox };

  OomWatch(const Cgroup& cgroup, OomKill oom_kill) : cgroup_(cgroup), oom_kill_(oom_kill) {}

  // Says what has happened since the last call. `vital` is for when SIGKILL has just ended a
  // process that the sandbox cannot outlive, such as the first.
  Finding Check(bool vital) {
    const int64_t kills = cgroup_.OomKills();
    const bool is_new = std::exchange(kills_, kills) < kills;
    if (is_new) last_kill_ = MonotonicNow();
    // The kernel does not say whom it killed, and its count may come before the news of the exit.
    if (vital && MonotonicNow() - last_kill_ < absl::Seconds(1)) return kEndsSandbox;
    if (!is_new) return kNothing;
    return oom_kill_ == OomKill::kSandbox ? kEndsSandbox : kKilledProcess;
  }

 private:
  const Cgroup& cgroup_;
  const OomKill oom_kill_;
  int64_t kills_ = 0;
  absl::Duration last_kill_ = -absl::InfiniteDuration();
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_OOM_WATCH_H_
