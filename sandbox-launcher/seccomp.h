// The seccomp program of a sandbox.
#ifndef PICKET_SANDBOX_LAUNCHER_SECCOMP_H_
#define PICKET_SANDBOX_LAUNCHER_SECCOMP_H_

#include <linux/filter.h>

#include <vector>

#include "base/status.h"
#include "policy/model.h"

namespace picket {

// Refuses what every sandbox is refused, and what blocking rules name. With `maps_owner`, also
// refuses to make set-ID files, which on the host would be another user's, perhaps root's.
absl::StatusOr<std::vector<sock_filter>> BuildSeccompFilter(const Policy& policy, bool maps_owner);

// For this process, which writes files on behalf of a guest.
absl::Status ForbidSetIdFiles();

// From now on, `setgroups` succeeds in this process without changing anything.
absl::Status KeepGroups();

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SECCOMP_H_
