// The process tier: namespaces made directly, with no runtime to start.
#include <linux/capability.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>

#include "base/files.h"
#include "sandbox-launcher/init/protocol.h"
#include "sandbox-launcher/root.h"
#include "sandbox-launcher/tiers/tier.h"

namespace picket {

namespace {

absl::Status RaiseLoopback() {
  ASSIGN_OR_RETURN(const Fd handle,
                   Own(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "cannot make a socket"));
  ifreq loopback{};
  std::memcpy(loopback.ifr_name, "lo", 3);
  loopback.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  return Check(ioctl(handle.get(), SIOCSIFFLAGS, &loopback), "cannot bring up loopback");
}

absl::Status EnterRoot(const std::string& root) {
  RETURN_IF_ERROR(Check(
      mount("proc", (root + "/proc").c_str(), "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr),
      "cannot mount /proc"));
  if (chdir(root.c_str()) != 0 || syscall(SYS_pivot_root, ".", ".") != 0 ||
      umount2(".", MNT_DETACH) != 0 || chdir("/") != 0) {
    return ErrnoError("cannot enter the sandbox's root");
  }
  for (const char* file : kMaskedProcFiles) {
    if (mount("/dev/null", file, nullptr, MS_BIND, nullptr) != 0 && errno != ENOENT)
      return ErrnoError("cannot mask ", file);
  }
  return absl::OkStatus();
}

// By syscall: libc's wrappers would signal threads that this child does not have.
absl::Status DropPrivileges(const View& view) {
  int capability = 0;
  while (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0) ++capability;
  if (errno != EINVAL) return ErrnoError("cannot drop capabilities");
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, 2> none{};
  if (syscall(SYS_setgroups, 0, nullptr) != 0 ||
      syscall(SYS_setresgid, view.gid, view.gid, view.gid) != 0 ||
      syscall(SYS_setresuid, view.uid, view.uid, view.uid) != 0 ||
      syscall(SYS_capset, &header, none.data()) != 0 ||
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    return ErrnoError("cannot become user ", view.uid);
  }
  return absl::OkStatus();
}

absl::Status BecomeInit(const TierRequest& request) {
  const View& view = request.view;
  RETURN_IF_ERROR(request.cgroup.JoinLegacyGroups());
  RETURN_IF_ERROR(Check(unshare(CLONE_NEWCGROUP), "cannot make a cgroup namespace"));
  RETURN_IF_ERROR(
      Check(sethostname(view.hostname.data(), view.hostname.size()), "cannot set the host name"));
  RETURN_IF_ERROR(RaiseLoopback());
  ASSIGN_OR_RETURN(const std::string root, BuildRoot(view, request.cgroup, request.stage));
  RETURN_IF_ERROR(EnterRoot(root));
  RETURN_IF_ERROR(DropPrivileges(view));
  return ExecWithControl(request, kInitPath, {"picket-init"});
}

class ProcessTier : public Tier {
 public:
  absl::Status CheckAvailable() const override {
    for (const char* name : {"mnt", "pid", "net", "ipc", "uts", "cgroup"}) {
      if (access(absl::StrCat("/proc/self/ns/", name).c_str(), F_OK) != 0)
        return Error("this kernel was built without ", name, " namespaces");
    }
    return absl::OkStatus();
  }

  absl::Status StartInit(const TierRequest& request) const override {
    ASSIGN_OR_RETURN(const Fd cgroup, Open(request.cgroup.path(), O_RDONLY | O_DIRECTORY));
    constexpr uint64_t kNamespaces =
        CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;
    return Spawn(kNamespaces, cgroup.get(), request, [&request] { return BecomeInit(request); })
        .status();
  }
};

}  // namespace

std::unique_ptr<Tier> MakeProcessTier() { return std::make_unique<ProcessTier>(); }

}  // namespace picket
