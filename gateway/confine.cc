#include "gateway/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/bpf.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <memory>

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
                           "epoll_wait",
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
                           "poll",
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

}  // namespace

absl::Status Confine(bool dies_with_parent) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  if (setgroups(0, nullptr) != 0 || setresgid(kGatewayId, kGatewayId, kGatewayId) != 0 ||
      setresuid(kGatewayId, kGatewayId, kGatewayId) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0 ||
      prctl(PR_SET_PDEATHSIG, dies_with_parent ? SIGKILL : 0) != 0)
    return ErrnoError("cannot become user ", kGatewayId);
  return RestrictSyscalls();
}

}  // namespace picket
