#include "sandbox-launcher/tiers/spawn.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/sched.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/child.h"
#include "base/files.h"
#include "sandbox-launcher/mounts/root.h"

namespace picket {
namespace {

absl::StatusOr<pid_t> Clone(uint64_t namespaces, int cgroup_fd, const TierRequest& request,
                            const std::function<absl::Status()>& body) {
  clone_args arguments{};
  arguments.flags = namespaces | (cgroup_fd >= 0 ? CLONE_INTO_CGROUP : 0);
  arguments.exit_signal = SIGCHLD;
  arguments.cgroup = std::max(cgroup_fd, 0);
  const auto child = static_cast<pid_t>(syscall(SYS_clone3, &arguments, sizeof(arguments)));
  RETURN_IF_ERROR(Check(child, "cannot make the sandbox's namespaces"));
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Out of the terminal's reach: its signals are the supervisor's to pass on.
  setsid();
  dup2(request.errors, STDERR_FILENO);
  WriteAll(STDERR_FILENO, body().message()).IgnoreError();
  _exit(1);
}

}  // namespace

absl::StatusOr<pid_t> Spawn(uint64_t namespaces, const TierRequest& request,
                            const std::function<absl::Status()>& body) {
  return Clone(namespaces, -1, request, body);
}

absl::StatusOr<pid_t> SpawnInCgroup(uint64_t namespaces, const TierRequest& request,
                                    const std::function<absl::Status()>& body) {
  ASSIGN_OR_RETURN(const Fd cgroup, Open(request.cgroup.path(), O_RDONLY | O_DIRECTORY));
  return Clone(namespaces, cgroup.get(), request, [&] {
    RETURN_IF_ERROR(request.cgroup.JoinLegacyGroups());
    return body();
  });
}

absl::Status ExecWith(const TierRequest& request, std::vector<int> fds, const std::string& program,
                      const std::vector<std::string>& arguments) {
  ASSIGN_OR_RETURN(const Fd nothing, Open("/dev/null", O_RDWR));
  fds.insert(fds.begin(), {nothing.get(), nothing.get(), request.errors});
  RETURN_IF_ERROR(PrepareForExec(fds));
  return Exec(program, arguments, {});
}

absl::Status EnterRoot(const std::string& root, bool masks_proc) {
  RETURN_IF_ERROR(Check(
      mount("proc", (root + "/proc").c_str(), "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr),
      "cannot mount /proc"));
  if (chdir(root.c_str()) != 0 || syscall(SYS_pivot_root, ".", ".") != 0 ||
      umount2(".", MNT_DETACH) != 0 || chdir("/") != 0) {
    return ErrnoError("cannot enter the sandbox's root");
  }
  for (const char* file : kMaskedProcFiles) {
    if (masks_proc && mount("/dev/null", file, nullptr, MS_BIND, nullptr) != 0 && errno != ENOENT)
      return ErrnoError("cannot mask ", file);
  }
  return absl::OkStatus();
}

// By syscall: libc's wrappers would signal threads that this child does not have.
absl::Status DropPrivileges(uid_t uid, gid_t gid, const std::vector<gid_t>& groups) {
  int capability = 0;
  while (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0) ++capability;
  if (errno != EINVAL) return ErrnoError("cannot drop capabilities");
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, 2> none{};
  // The change of user has cleared the signal on the parent's death.
  if (syscall(SYS_setgroups, groups.size(), groups.data()) != 0 ||
      syscall(SYS_setresgid, gid, gid, gid) != 0 || syscall(SYS_setresuid, uid, uid, uid) != 0 ||
      syscall(SYS_capset, &header, none.data()) != 0 ||
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) {
    return ErrnoError("cannot become user ", uid);
  }
  return absl::OkStatus();
}

absl::StatusOr<Fd> ListenAt(const std::string& name, int type) {
  ASSIGN_OR_RETURN(Fd listener,
                   Own(socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "cannot make a socket"));
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t size = name.copy(address.sun_path, sizeof(address.sun_path));
  if (name[0] == '@') address.sun_path[0] = '\0';
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address),
           offsetof(sockaddr_un, sun_path) + size) != 0 ||
      listen(listener.get(), 1) != 0)
    return ErrnoError("cannot listen at ", name);
  return listener;
}

absl::Status AwaitInput(int fd, pid_t from, absl::Duration timeout) {
  ASSIGN_OR_RETURN(const Fd process, OpenPidFd(from));
  std::array<pollfd, 2> sources = {{{fd, POLLIN, 0}, {process.get(), POLLIN, 0}}};
  TEMP_FAILURE_RETRY(poll(sources.data(), sources.size(), absl::ToInt64Milliseconds(timeout)));
  if (sources[0].revents != 0) return absl::OkStatus();
  return sources[1].revents != 0
             ? Error("the runtime ended")
             : Error("the runtime said nothing for ", absl::FormatDuration(timeout));
}

}  // namespace picket
