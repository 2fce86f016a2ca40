// Brings what a guest changed on a disk back to the folder that it was copied from.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_WRITE_BACK_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_WRITE_BACK_H_

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "base/fd.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

class WriteBack {
 public:
  // Call before the guest starts. `tree` is the folder, as the workload's user may change it.
  static absl::StatusOr<WriteBack> Prepare(const std::string& file, Fd tree);

  // The disk is hostile by now, so it is read by a process that has the workload's rights, and that
  // folder for its root. Files that the guest left alone are not touched.
  absl::Status Run(const MountPlan& mount_plan) const;
  const Fd& disk() const { return disk_; }

  // What tells a file from the one that was at its path before.
  using Stamp = std::array<uint32_t, 4>;

 private:
  Fd disk_;
  Fd tree_;
  std::map<std::string, Stamp> before_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_WRITE_BACK_H_
