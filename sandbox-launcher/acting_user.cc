#include "sandbox-launcher/acting_user.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <string>
#include <vector>

#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

std::optional<Identity> IdsOf(const auto& user, bool needed) {
  if (!needed) return std::nullopt;
  return Identity{user.uid, user.gid, user.groups, Identity::OfThread().capable};
}

}  // namespace

bool RefusesRoot(const std::vector<std::string>& paths) {
  const RootRights root;
  return std::ranges::any_of(paths, [](const std::string& path) {
    return faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) != 0 && errno == EACCES;
  });
}

ActingUser::ActingUser(const Caller& caller, bool needed) : IdentityScope(IdsOf(caller, needed)) {}

ActingUser::ActingUser(const MountPlan& mount_plan)
    : IdentityScope(IdsOf(mount_plan, mount_plan.refuses_root)) {}

}  // namespace picket
