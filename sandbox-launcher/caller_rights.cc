#include "sandbox-launcher/caller_rights.h"

#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <tuple>

namespace picket {

// By syscall, since libc's setgroups changes every thread.
CallerRights::CallerRights(const Caller& caller) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  syscall(SYS_capget, &header, capabilities_.data());
  lowered_ = caller.uid != 0 && capabilities_[0].effective != 0;
  if (!lowered_) return;
  groups_.resize(getgroups(0, nullptr));
  std::ignore = getgroups(static_cast<int>(groups_.size()), groups_.data());
  syscall(SYS_setgroups, caller.groups.size(), caller.groups.data());
  gid_ = setfsgid(caller.gid);
  uid_ = setfsuid(caller.uid);
  std::array none = capabilities_;
  for (__user_cap_data_struct& set : none) set.effective = 0;
  syscall(SYS_capset, &header, none.data());
}

CallerRights::~CallerRights() {
  if (!lowered_) return;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  syscall(SYS_capset, &header, capabilities_.data());
  setfsuid(uid_);
  setfsgid(gid_);
  syscall(SYS_setgroups, groups_.size(), groups_.data());
}

}  // namespace picket
