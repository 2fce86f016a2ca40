#include "sandbox-launcher/user_rights.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <tuple>

#include "sandbox-launcher/tiers/spawn.h"

namespace picket {

namespace {

const Caller* served_caller = nullptr;

std::optional<Identity> ServedIdentity() {
  if (served_caller == nullptr) return std::nullopt;
  return Identity{served_caller->uid, served_caller->gid, served_caller->groups, false};
}

}  // namespace

RootRights::RootRights()
    : IdentityScope(geteuid() == 0 ? std::nullopt : std::optional(Identity())) {}

ServedRights::ServedRights() : IdentityScope(ServedIdentity()) {}

void ServeOnly(const Caller& caller) {
  served_caller = &caller;
  SwitchIdentity({caller.uid, caller.gid, caller.groups, false});
}

const Caller* ServedCaller() { return served_caller; }

absl::Status BecomeUser(uid_t uid, gid_t gid, const std::vector<gid_t>& groups) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> capabilities{};
  syscall(SYS_capget, &header, capabilities.data());
  if (uid == 0 || capabilities[0].permitted == 0) return absl::OkStatus();
  for (__user_cap_data_struct& set : capabilities) set.effective = set.permitted;
  syscall(SYS_capset, &header, capabilities.data());
  return DropPrivileges(uid, gid, groups);
}

}  // namespace picket
