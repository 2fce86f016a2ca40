#include "sandbox-launcher/thread_identity.h"

#include <linux/capability.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "base/text.h"

namespace picket {

namespace {

using CapabilitySets = std::array<__user_cap_data_struct, 2>;

CapabilitySets CapabilitiesOfThread() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  CapabilitySets sets{};
  syscall(SYS_capget, &header, sets.data());
  return sets;
}

// CAP_KILL stays, or the children of other users would not get their signal when this thread dies.
bool SetCapable(bool capable) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  CapabilitySets sets = CapabilitiesOfThread();
  sets[0].effective = sets[0].permitted & (capable ? ~0U : 1U << CAP_KILL);
  sets[1].effective = capable ? sets[1].permitted : 0;
  return syscall(SYS_capset, &header, sets.data()) == 0;
}

}  // namespace

Identity Identity::OfThread() {
  Identity own{geteuid(), getegid(), std::vector<gid_t>(getgroups(0, nullptr)),
               (CapabilitiesOfThread()[0].effective >> CAP_SETUID & 1) != 0};
  std::ignore = getgroups(static_cast<int>(own.groups.size()), own.groups.data());
  return own;
}

// By syscall, since libc's wrappers change every thread.
void SwitchIdentity(const Identity& identity) {
  if ((CapabilitiesOfThread()[0].permitted >> CAP_SETUID & 1) == 0) return;
  // A scope often ends between a failed call and the report of its errno.
  const int error = errno;
  int parent_death = 0;
  prctl(PR_GET_PDEATHSIG, &parent_death);
  const int bits = prctl(PR_GET_SECUREBITS);
  if (!SetCapable(true) || prctl(PR_SET_SECUREBITS, bits | SECBIT_NO_SETUID_FIXUP) != 0 ||
      syscall(SYS_setgroups, identity.groups.size(), identity.groups.data()) != 0 ||
      syscall(SYS_setresgid, identity.gid, identity.gid, identity.gid) != 0 ||
      syscall(SYS_setresuid, identity.uid, identity.uid, identity.uid) != 0 ||
      prctl(PR_SET_SECUREBITS, bits) != 0 || !SetCapable(identity.capable)) {
    Say(ErrnoError("cannot act as user ", identity.uid).message());
    _exit(125);
  }
  // A change of user clears it.
  prctl(PR_SET_PDEATHSIG, parent_death);
  errno = error;
}

IdentityScope::IdentityScope(const std::optional<Identity>& identity) {
  if (!identity) return;
  if (Identity own = Identity::OfThread(); own != *identity) previous_ = std::move(own);
  if (previous_) SwitchIdentity(*identity);
}

IdentityScope::~IdentityScope() {
  if (previous_) SwitchIdentity(*previous_);
}

}  // namespace picket
