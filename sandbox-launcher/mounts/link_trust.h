// Tells the links that a user made from those that a workload may have planted. The state folder
// notes each folder that a workload could write to, and where links led before that.
#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_LINK_TRUST_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_LINK_TRUST_H_

#include <string>

#include "sandbox-launcher/mounts/host_path.h"

namespace picket {

// Notes the plan's writable mounts. Call it before the workload starts.
absl::Status NoteWritableMounts(const Caller& caller, const MountPlan& mount_plan);

// Whether `source`, the real path of a link or of a file that names `target`, led there before any
// workload could write to it or to a link on the way.
bool IsUsersLink(const Caller& caller, const std::string& source, const HostPath& target);

// The same for one in a repository, which may also have come with somebody else's archive.
bool IsUsersGitLink(const Caller& caller, const std::string& source, const HostPath& target);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_LINK_TRUST_H_
