// Gets a part of the cgroup tree from systemd, which regards the rest as its own.
#ifndef PICKET_CONTROL_SYSTEMD_SCOPE_H_
#define PICKET_CONTROL_SYSTEMD_SCOPE_H_

#include <string>

#include "base/status.h"
#include "control/cgroup_layout.h"

namespace picket {

// Returns where this process may make cgroups. Under systemd, it first moves into a new delegated
// scope, `name`.scope, in the slice where it was. The scope goes once its processes have.
absl::StatusOr<CgroupLayout> ClaimCgroupLayout(const std::string& name,
                                               const std::string& description);

// The innermost slice of the system's manager on the way to this cgroup.
std::string SliceOf(const std::string& cgroup);

}  // namespace picket

#endif  // PICKET_CONTROL_SYSTEMD_SCOPE_H_
