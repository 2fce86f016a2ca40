// Puts up the mounts that make file rules hold without LSM hooks.

#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_FENCES_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_FENCES_H_

#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// Call in the sandbox's new root, with all else mounted and the root itself still writable.
absl::Status BuildFences(const MountPlan& mount_plan);

// Builds some again. Call it in that root, from its mount namespace.
absl::Status RebuildFences(const std::vector<Fence>& fences);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_FENCES_H_
