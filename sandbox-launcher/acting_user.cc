#include "sandbox-launcher/acting_user.h"

#include <fcntl.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"

namespace picket {

bool RefusesRoot(const std::vector<std::string>& paths) {
  return std::ranges::any_of(paths, [](const std::string& path) {
    return faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) != 0 && errno == EACCES;
  });
}

ActingUser::ActingUser(const Caller& caller, bool needed)
    : ActingUser(Ids{caller.uid, caller.gid, caller.groups}, needed) {}

ActingUser::ActingUser(const MountPlan& mount_plan)
    : ActingUser(Ids{mount_plan.uid, mount_plan.gid, mount_plan.groups}, mount_plan.refuses_root) {}

ActingUser ActingUser::Root() { return {Ids(), geteuid() != 0}; }

ActingUser::ActingUser(const Ids& ids, bool needed) {
  if (!needed) return;
  previous_ = {geteuid(), getegid(), std::vector<gid_t>(getgroups(0, nullptr))};
  std::ignore = getgroups(static_cast<int>(previous_->groups.size()), previous_->groups.data());
  Switch(ids);
}

ActingUser::~ActingUser() {
  if (previous_) Switch(*previous_);
}

// By syscall, since libc's wrappers change every thread. After a failure the file system goes on
// refusing, and that is reported with the path.
void ActingUser::Switch(const Ids& ids) {
  int parent_death = 0;
  prctl(PR_GET_PDEATHSIG, &parent_death);
  const int bits = prctl(PR_GET_SECUREBITS);
  if (prctl(PR_SET_SECUREBITS, bits | SECBIT_NO_SETUID_FIXUP) != 0) return;
  syscall(SYS_setgroups, ids.groups.size(), ids.groups.data());
  syscall(SYS_setresgid, ids.gid, ids.gid, ids.gid);
  syscall(SYS_setresuid, ids.uid, ids.uid, ids.uid);
  prctl(PR_SET_SECUREBITS, bits);
  // A change of user clears it.
  prctl(PR_SET_PDEATHSIG, parent_death);
}

}  // namespace picket
