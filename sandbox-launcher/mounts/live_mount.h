// Shows one more folder of the host's to a sandbox that is running on the host's kernel.
#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_LIVE_MOUNT_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_LIVE_MOUNT_H_

#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// Checks the request as the start of a run would, and opens the folder. It fails where the folder
// would need a protection that only the start can set up.
absl::StatusOr<PlannedMount> PlanLiveMount(const Value& request, const Caller& caller,
                                           const Policy& policy, const MountPlan& mount_plan);

// Attaches it in the mount namespace of the sandbox's `init`. The sandbox must be frozen.
absl::Status AttachLiveMount(const PlannedMount& mount, const MountPlan& mount_plan, pid_t init);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_LIVE_MOUNT_H_
