// A process beside the supervisor, in a session of its own, that does the checks which must go on
// while `picket run` is stopped: the limits on time, CPU and disk, and the fences.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_WATCHDOG_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_WATCHDOG_H_

#include <array>
#include <memory>
#include <optional>

#include "base/fd.h"
#include "control/cgroup.h"
#include "control/freezer.h"
#include "policy/model.h"
#include "sandbox-launcher/mounts/fence_watch.h"
#include "sandbox-launcher/supervisor/disk_watch.h"

namespace picket {

struct WatchdogReport {
  enum Type {
    kLimitPassed,   // `text` names it
    kFenceRemoved,  // sent once, at the first
    kFrozen,        // a fence cannot be put back, and `text` says why
    kThawed,        // it has been after all
    kDied,
  };

  Type type = kDied;
  std::array<char, 1024> text{};
};

class Watchdog {
 public:
  struct Parts {
    const Limits& limits;
    const Cgroup& cgroup;
    Freezer freezer;
    const DiskWatch* disk;               // null without that limit
    std::unique_ptr<FenceWatch> fences;  // null without any that the host can remove
    // The cgroup holds a runtime, whose workload is judged only while the supervisor runs.
    bool has_runtime;
    // Only the supervisor can end that runtime without losing the workload's changes.
    bool must_not_kill;
  };

  // Null where there is nothing to check. Call it before starting any thread.
  static absl::StatusOr<std::unique_ptr<Watchdog>> Start(Parts parts);
  ~Watchdog();

  int fd() const { return reports_.get(); }
  // Empty if none is waiting.
  std::optional<WatchdogReport> Receive() const;

 private:
  Watchdog(pid_t pid, Fd reports) : pid_(pid), reports_(std::move(reports)) {}

  pid_t pid_;
  Fd reports_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_WATCHDOG_H_
