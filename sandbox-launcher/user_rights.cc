#include "sandbox-launcher/user_rights.h"

#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <tuple>

#include "sandbox-launcher/tiers/spawn.h"

namespace picket {

// By syscall, since libc's setgroups changes every thread.
UserRights::UserRights(uid_t uid, gid_t gid, const std::vector<gid_t>& groups) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  syscall(SYS_capget, &header, capabilities_.data());
  lowered_ = uid != 0 && capabilities_[0].effective != 0;
  if (!lowered_) return;
  prctl(PR_GET_PDEATHSIG, &parent_death_);
  groups_.resize(getgroups(0, nullptr));
  std::ignore = getgroups(static_cast<int>(groups_.size()), groups_.data());
  syscall(SYS_setgroups, groups.size(), groups.data());
  gid_ = setfsgid(gid);
  uid_ = setfsuid(uid);
  std::array none = capabilities_;
  for (__user_cap_data_struct& set : none) set.effective = 0;
  syscall(SYS_capset, &header, none.data());
}

UserRights::~UserRights() {
  if (!lowered_) return;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  syscall(SYS_capset, &header, capabilities_.data());
  setfsuid(uid_);
  setfsgid(gid_);
  syscall(SYS_setgroups, groups_.size(), groups_.data());
  // A change of user clears it.
  prctl(PR_SET_PDEATHSIG, parent_death_);
}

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
