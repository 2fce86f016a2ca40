// Holds a sandbox to `limits.disk`. No file system keeps a count for a cgroup, so this measures how
// much the folders that the workload can write to have grown.

#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_DISK_WATCH_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_DISK_WATCH_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "control/cgroup.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

class DiskWatch {
 public:
  // Call it before the workload starts. `root` is the sandbox's; without one, the plan's own trees
  // are measured.
  static absl::StatusOr<std::unique_ptr<DiskWatch>> Start(const MountPlan& mount_plan,
                                                          const Cgroup& cgroup, const Fd& root,
                                                          int64_t limit);

  // Blocks until the limit is passed, or a stop is requested. Returns whether it was passed.
  bool AwaitPassing(const std::stop_token& stop = {}) const;
  // Those that it needs to stay open.
  std::vector<int> Fds() const;
  // For RLIMIT_FSIZE, since one call can allocate any amount faster than it could be noticed.
  uint64_t largest_file() const { return largest_file_; }
  bool IsPassed() const { return Measure() - at_start_ > limit_; }

 private:
  struct Usage;

  DiskWatch(const MountPlan& mount_plan, const Cgroup& cgroup, int64_t limit)
      : mount_plan_(mount_plan), cgroup_(cgroup), limit_(limit) {}

  Usage MeasureFolders() const;
  int64_t Measure() const;
  int64_t UsedOnDisks() const;

  const MountPlan& mount_plan_;
  const Cgroup& cgroup_;
  const int64_t limit_;
  std::map<std::string, Fd> tops_;
  std::set<dev_t> devices_;
  int64_t at_start_ = 0;
  uint64_t largest_file_ = 0;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_DISK_WATCH_H_
