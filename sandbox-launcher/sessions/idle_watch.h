// Finds when a detached sandbox has done nothing for its idle limit.
#ifndef PICKET_SANDBOX_LAUNCHER_SESSIONS_IDLE_WATCH_H_
#define PICKET_SANDBOX_LAUNCHER_SESSIONS_IDLE_WATCH_H_

#include <cstdint>
#include <functional>
#include <utility>

#include "base/event_loop.h"
#include "control/cgroup.h"

namespace picket {

class IdleWatch {
 public:
  struct Parts {
    EventLoop& loop;
    const Cgroup& cgroup;
    absl::Duration limit;
    std::function<bool()> is_busy;
    std::function<int64_t()> count_activity;  // any number that grows with activity
    std::function<void()> on_idle;
  };

  explicit IdleWatch(Parts parts) : parts_(std::move(parts)) { Look(); }

 private:
  void Look() {
    constexpr int kLooks = 4;
    // A runtime, or a server that polls, never uses quite none.
    constexpr double kIdleShareOfCpu = 0.05;
    const absl::Duration interval = parts_.limit / kLooks;
    const absl::Duration cpu = parts_.cgroup.CpuTime();
    const int64_t activity = parts_.count_activity();
    const bool computed = cpu - std::exchange(cpu_, cpu) > kIdleShareOfCpu * interval;
    const bool is_busy = parts_.is_busy();
    const bool was_busy = std::exchange(was_busy_, is_busy);
    const bool is_quiet =
        std::exchange(activity_, activity) == activity && !computed && !is_busy && !was_busy;
    quiet_looks_ = is_quiet ? quiet_looks_ + 1 : 0;
    if (quiet_looks_ == kLooks) return parts_.on_idle();
    parts_.loop.After(interval, [this] { Look(); });
  }

  Parts parts_;
  absl::Duration cpu_;
  int64_t activity_ = -1;
  bool was_busy_ = false;
  int quiet_looks_ = 0;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SESSIONS_IDLE_WATCH_H_
