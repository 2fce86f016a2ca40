// Reaches the caller's files where their file system refuses root: FUSE by default, and NFS where
// it maps root to nobody.
#ifndef PICKET_SANDBOX_LAUNCHER_ACTING_USER_H_
#define PICKET_SANDBOX_LAUNCHER_ACTING_USER_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/mounts/mount_plan.h"
#include "sandbox-launcher/thread_identity.h"

namespace picket {

// Whether root is denied any of these paths.
bool RefusesRoot(const std::vector<std::string>& paths);

// While one exists, this thread has another user's IDs, and whatever capabilities it had. The files
// that it makes are that user's.
class ActingUser : IdentityScope {
 public:
  // Does nothing unless it is `needed`.
  ActingUser(const Caller& caller, bool needed);
  // Does nothing unless a mount of the plan refuses root.
  explicit ActingUser(const MountPlan& mount_plan);
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_ACTING_USER_H_
