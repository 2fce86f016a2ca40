// Copies folders into ext4 images, for a guest that shares none with the host.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_DISKS_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_DISKS_H_

#include <string>

#include "sandbox-launcher/tiers/tier.h"

namespace picket {

struct DiskPlan {
  const Fd& tree;  // a detached mount, which is used up
  std::string label;
  std::string file;
  int64_t room = 0;      // for the guest to write in
  bool as_root = false;  // otherwise, only what the workload may read is read
};

absl::Status MakeDisk(const DiskPlan& plan, const TierRequest& request);

// The guest never unmounts a disk, so its last changes are still in the journal.
absl::Status ReplayJournal(const Fd& disk, const TierRequest& request);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_DISKS_H_
