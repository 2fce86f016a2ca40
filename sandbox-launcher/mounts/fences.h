// Puts up the mounts that make file rules hold without LSM hooks.

#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_FENCES_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_FENCES_H_

#include <string>
#include <vector>

#include "sandbox-launcher/mounts/fence_watch.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// Call in the sandbox's new root, with all else mounted and the root itself still writable.
absl::Status BuildFences(const MountPlan& mount_plan);

// Builds some again. Call it in that root, from its mount namespace.
absl::Status RebuildFences(const std::vector<Fence>& fences);

// Covers each file with one that nobody can open, so that a read fails with EACCES. `stage` is a
// folder to mount over.
absl::Status CloseFiles(const MountedRoot& root, const std::vector<std::string>& paths,
                        const std::string& stage);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_FENCES_H_
