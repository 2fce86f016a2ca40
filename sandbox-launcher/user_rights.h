// Keeps root from reaching more files than a user could.
#ifndef PICKET_SANDBOX_LAUNCHER_USER_RIGHTS_H_
#define PICKET_SANDBOX_LAUNCHER_USER_RIGHTS_H_

#include <optional>
#include <vector>

#include "base/status.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/thread_identity.h"

namespace picket {

// While one exists, this thread is that user, unless the user is root.
class UserRights : IdentityScope {
 public:
  // `user` is a Caller, or a MountPlan for the workload.
  explicit UserRights(const auto& user)
      : IdentityScope(user.uid == 0
                          ? std::nullopt
                          : std::optional(Identity{user.uid, user.gid, user.groups, false})) {}
};

// While one exists, this thread is root. In its scope, open no path that a user names or can
// change.
class RootRights : IdentityScope {
 public:
  RootRights();
};

// Makes this process the caller, but for the scopes of RootRights. The service does so, since its
// users must gain nothing; whoever comes through sudo is trusted as root. `caller` must live on.
void ServeOnly(const Caller& caller);
// That caller, or null.
const Caller* ServedCaller();

// Inside a RootRights: while one exists, this thread is the served caller again, if there is one.
class ServedRights : IdentityScope {
 public:
  ServedRights();
};

// For a child process: gives up root for good, also where a UserRights has set it aside. Does
// nothing for root itself, or without root.
absl::Status BecomeUser(uid_t uid, gid_t gid, const std::vector<gid_t>& groups);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_USER_RIGHTS_H_
