// The host's processes that handle a guest's files. A guest may have taken one over, so none can do
// more than the workload could on another tier.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_JAIL_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_JAIL_H_

#include <optional>
#include <string>
#include <utility>

#include "sandbox-launcher/tiers/tier.h"

namespace picket {

// The same system folders, with nothing of the caller's.
MountPlan SystemOnly(const MountPlan& mount_plan);

std::optional<std::string> FindShareServer();
// Starts a virtiofsd that shows `mount_plan` under kJail, and returns the socket for its monitor.
// `scratch` is a folder of root's. A share that never `changes` is cached in the guest.
absl::StatusOr<std::pair<pid_t, Fd>> StartShare(const MountPlan& mount_plan, bool changes,
                                                const std::string& scratch,
                                                const TierRequest& request);

// Binds it through the folder's descriptor, since a socket's path must be short.
absl::StatusOr<Fd> ListenIn(const std::string& folder, const std::string& name);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_JAIL_H_
