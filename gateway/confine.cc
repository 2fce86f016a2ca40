#include "gateway/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <linux/securebits.h>
#include <seccomp.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>

#include "base/architecture.h"
#include "base/files.h"

namespace picket {

namespace {

absl::Status RestrictSyscalls() {
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(
      seccomp_init(SCMP_ACT_ERRNO(EPERM)), seccomp_release);
  bool ok = filter != nullptr;
  const auto allow = [&](const char* name, std::initializer_list<scmp_arg_cmp> tests = {}) {
    ok = ok &&
         seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name),
                                tests.size(), tests.begin()) == 0;
  };
  for (const char* name : {"accept",
                           "accept4",
                           "brk",
                           "clock_gettime",
                           "close",
                           "connect",
                           "epoll_create1",
                           "epoll_ctl",
                           kIsX86 ? "epoll_wait" : "epoll_pwait",
                           "eventfd2",
                           "exit_group",
                           "fcntl",
                           "fstat",
                           "futex",
                           "getpeername",
                           "getpid",
                           "getrandom",
                           "getsockname",
                           "getsockopt",
                           "gettimeofday",
                           "ioctl",
                           "lseek",
                           "madvise",
                           "mmap",
                           "mprotect",
                           "mremap",
                           "munmap",
                           "newfstatat",
                           "pipe2",
                           kIsX86 ? "poll" : "ppoll",
                           "read",
                           "recvfrom",
                           "recvmsg",
                           "restart_syscall",
                           "rt_sigprocmask",
                           "rt_sigreturn",
                           "sendmsg",
                           "sendto",
                           "setsockopt",
                           "shutdown",
                           "splice",
                           "sysinfo",
                           "timerfd_create",
                           "timerfd_settime",
                           "uname",
                           "write",
                           "writev"})
    allow(name);
#if __has_feature(address_sanitizer)
  // The sanitizer makes these at each exception, and when it reports.
  for (const char* name : {"sigaltstack", "gettid", "sched_yield"}) allow(name);
#endif
  allow("socket", {{0, SCMP_CMP_EQ, AF_INET, 0}});
  allow("socket", {{0, SCMP_CMP_EQ, AF_INET6, 0}});
  allow("openat", {{2, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}});
  allow("bpf", {{0, SCMP_CMP_EQ, BPF_MAP_LOOKUP_ELEM, 0}});
  return ok && seccomp_load(filter.get()) == 0 ? absl::OkStatus()
                                               : Error("cannot restrict its syscalls");
}

// With the owner's file-system ID, the owner's files would be open to the gateway.
absl::Status ReadOnlySystemFiles() {
  RETURN_IF_ERROR(CheckLandlock());
  constexpr uint64_t kReading = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
  const landlock_ruleset_attr handled{.handled_access_fs = kReading};
  ASSIGN_OR_RETURN(const Fd rules,
                   Own(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0),
                       "cannot restrict its files"));
  for (const char* file : {"/etc/hosts", "/etc/resolv.conf", "/etc/passwd", "/usr/lib"}) {
    ASSIGN_OR_RETURN(const Fd folder, Open(ParentOf(RealPath(file).value_or(file)), O_PATH));
    const landlock_path_beneath_attr beneath{kReading, folder.get()};
    RETURN_IF_ERROR(
        Check(syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &beneath, 0),
              "cannot restrict its files"));
  }
  return Check(syscall(SYS_landlock_restrict_self, rules.get(), 0), "cannot restrict its files");
}

// A firewall or a route that speaks of a user goes by the file-system IDs of a socket's maker, and
// one that speaks of a unit by its cgroup. With its other IDs, the owner cannot trace the gateway.
absl::Status BecomeGatewayOf(const SocketOwner& owner) {
  if (!owner.cgroup.empty()) RETURN_IF_ERROR(WriteExisting(owner.cgroup + "/cgroup.procs", "0"));
  RETURN_IF_ERROR(ReadOnlySystemFiles());
  if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) != 0 ||
      setgroups(owner.groups.size(), owner.groups.data()) != 0 ||
      setresgid(kGatewayId, kGatewayId, kGatewayId) != 0 ||
      setresuid(kGatewayId, kGatewayId, kGatewayId) != 0)
    return ErrnoError("cannot become user ", kGatewayId);
  setfsgid(owner.gid);
  setfsuid(owner.uid);
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, 2> none{};
  return Check(syscall(SYS_capset, &header, none.data()), "cannot drop capabilities");
}

}  // namespace

absl::Status CheckLandlock() {
  return Check(syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION),
               "without sudo, a sandbox's network needs landlock among the kernel's LSMs");
}

absl::Status Confine(bool dies_with_parent, const SocketOwner& owner) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  if (owner.uid != 0) {
    RETURN_IF_ERROR(BecomeGatewayOf(owner));
  } else if (setgroups(0, nullptr) != 0 || setresgid(kGatewayId, kGatewayId, kGatewayId) != 0 ||
             setresuid(kGatewayId, kGatewayId, kGatewayId) != 0) {
    return ErrnoError("cannot become user ", kGatewayId);
  }
  if (prctl(PR_SET_DUMPABLE, 0) != 0 ||
      prctl(PR_SET_PDEATHSIG, dies_with_parent ? SIGKILL : 0) != 0)
    return ErrnoError("cannot protect the gateway");
  return RestrictSyscalls();
}

}  // namespace picket
