// Writes a plan's `files` into the root that is being built.
#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_COPIED_FILES_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_COPIED_FILES_H_

#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// The root is the current folder, and has its mounts. A file in a private folder is the workload's,
// and any other is root's.
absl::Status WriteCopiedFiles(const MountPlan& mount_plan);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_COPIED_FILES_H_
