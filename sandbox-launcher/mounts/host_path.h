// A path as the host resolves it, and how a sandbox comes to resolve it in the same way.
#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_HOST_PATH_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_HOST_PATH_H_

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

struct HostPath {
  std::string real;
  mode_t mode = 0;
  // Each link on the way, with the real path that it leads to.
  std::map<std::string, std::string> links;
};

// Empty where the caller cannot reach the absolute `path`.
std::optional<HostPath> FindHostPath(const Caller& caller, const std::string& path);

// The links among a folder's first few thousand entries.
std::vector<std::string> LinksIn(const Caller& caller, const std::string& folder);

// Where the sandbox has the real path, gives it the links on the way, which opens nothing new.
// Returns whether it has.
bool AddWayTo(const HostPath& path, MountPlan& mount_plan);

// The same, but mounts the real path if need be. Returns false, and mounts nothing, where it is too
// wide to be shown unasked: where it holds a home, a mount or the state folder, or is the kernel's.
absl::StatusOr<bool> ShowHostPath(const Caller& caller, const HostPath& path, bool writable,
                                  MountPlan& mount_plan);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_HOST_PATH_H_
