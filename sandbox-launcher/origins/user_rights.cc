#include "sandbox-launcher/origins/user_rights.h"

#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <tuple>

namespace picket {

// By syscall, since libc's setgroups changes every thread.
UserRights::UserRights(const FileUser& user) {
  prctl(PR_GET_PDEATHSIG, &parent_death_);
  previous_.groups.resize(getgroups(0, nullptr));
  std::ignore = getgroups(static_cast<int>(previous_.groups.size()), previous_.groups.data());
  syscall(SYS_setgroups, user.groups.size(), user.groups.data());
  previous_.gid = setfsgid(user.gid);
  previous_.uid = setfsuid(user.uid);
}

UserRights::~UserRights() {
  setfsuid(previous_.uid);
  setfsgid(previous_.gid);
  syscall(SYS_setgroups, previous_.groups.size(), previous_.groups.data());
  // A change of user clears it.
  prctl(PR_SET_PDEATHSIG, parent_death_);
}

}  // namespace picket
