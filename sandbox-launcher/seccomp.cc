// Written out here because compiling it with libseccomp would cost milliseconds on every start.
#include "sandbox-launcher/seccomp.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cstddef>
#include <set>

#include "policy/parse/rule.h"
#include "policy/syscalls.h"

namespace picket {

namespace {

using Instructions = std::vector<sock_filter>;

sock_filter Load(size_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offset));
}
sock_filter LoadArgument(size_t index) {
  return Load(offsetof(seccomp_data, args) + index * sizeof(uint64_t));
}
sock_filter LoadSyscall() { return Load(offsetof(seccomp_data, nr)); }
sock_filter Return(uint32_t action) { return BPF_STMT(BPF_RET | BPF_K, action); }
sock_filter Fail(int error) { return Return(SECCOMP_RET_ERRNO | error); }
sock_filter Skip(size_t count) { return BPF_STMT(BPF_JMP | BPF_JA, static_cast<uint32_t>(count)); }
sock_filter IfEqual(uint32_t value, size_t skip_if_so, size_t skip_if_not) {
  return BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, static_cast<uint8_t>(skip_if_so),
                  static_cast<uint8_t>(skip_if_not));
}

// Runs `body` for one syscall. Whatever does not return falls through with the number reloaded.
void AddForSyscall(int syscall, const Instructions& body, Instructions& program) {
  if (body.size() == 1) {
    program.insert(program.end(), {IfEqual(syscall, 0, 1), body[0]});
    return;
  }
  program.insert(program.end(), {IfEqual(syscall, 1, 0), Skip(body.size() + 1)});
  program.insert(program.end(), body.begin(), body.end());
  program.push_back(LoadSyscall());
}

// Built from the end, since each group needs to know how much follows it.
void AddRefusal(const Refusal& refusal, Instructions& program) {
  Instructions body = {Fail(refusal.error)};
  for (const std::vector<pk_argument>& group : refusal.groups) {
    Instructions tests = {Skip(body.size())};
    for (const pk_argument& test : group) {
      tests.insert(tests.begin(),
                   {LoadArgument(test.index), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, test.mask),
                    IfEqual(test.value, 0, 1), Skip(tests.size())});
    }
    body.insert(body.begin(), tests.begin(), tests.end());
  }
  AddForSyscall(refusal.syscall, body, program);
}

// Other families leave the network namespace (vsock) or are mostly known for their exploits, and
// other IP protocols connect without the cgroup hooks.
void AddSocketLimits(Instructions& program) {
  const Instructions families = {LoadArgument(0),
                                 IfEqual(AF_UNIX, 11, 0),
                                 IfEqual(AF_NETLINK, 10, 0),
                                 IfEqual(AF_INET, 2, 0),
                                 IfEqual(AF_INET6, 1, 0),
                                 Fail(EAFNOSUPPORT),
                                 LoadArgument(2),
                                 IfEqual(0, 5, 0),
                                 IfEqual(IPPROTO_TCP, 4, 0),
                                 IfEqual(IPPROTO_UDP, 3, 0),
                                 IfEqual(IPPROTO_ICMP, 2, 0),
                                 IfEqual(IPPROTO_ICMPV6, 1, 0),
                                 Fail(EPROTONOSUPPORT)};
  AddForSyscall(SYS_socket, families, program);
}

// x32 calls have numbers far above the newest.
Instructions KnownCallsOnly() {
  return {Load(offsetof(seccomp_data, arch)),
          IfEqual(kIsX86 ? AUDIT_ARCH_X86_64 : AUDIT_ARCH_AARCH64, 1, 0),
          Fail(ENOSYS),
          LoadSyscall(),
          BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, kNewestSyscall, 2, 0),
          BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, kLastUnassignedSyscall, 2, 0),
          BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, kFirstUnassignedSyscall, 0, 1),
          Fail(ENOSYS)};
}

// With no mount namespace, a file still has only the path that rules know.
bool BrowserNeeds(const Refusal& refusal) {
  if (refusal.syscall != SYS_clone && refusal.syscall != SYS_unshare)
    return refusal.syscall == SYS_chroot;
  return (refusal.groups.at(0).at(0).mask & (CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET)) != 0;
}

void AddSetIdLimits(Instructions& program) {
  constexpr uint32_t kFchmodat2 = 452;
  const auto set_id = [](uint32_t syscall, uint32_t index) {
    return std::vector<pk_argument>{{syscall, index, S_ISUID, S_ISUID},
                                    {syscall, index, S_ISGID, S_ISGID}};
  };
  using Place = std::pair<uint32_t, uint32_t>;
  std::vector<Place> modes = {
      {SYS_fchmod, 1}, {SYS_fchmodat, 2}, {kFchmodat2, 2}, {SYS_mknodat, 2}};
  std::vector<Place> open_flags = {{SYS_openat, 2}};
#ifdef __x86_64__
  modes.insert(modes.end(), {{SYS_chmod, 1}, {SYS_creat, 1}, {SYS_mknod, 1}});
  open_flags.emplace_back(SYS_open, 1);
#endif
  for (const auto& [syscall, mode] : modes) {
    AddRefusal({static_cast<int>(syscall), EPERM, {set_id(syscall, mode)}}, program);
  }
  // The mode of an open that creates nothing may be any garbage.
  for (const auto& [syscall, flags] : open_flags) {
    const std::vector<pk_argument> creates = {{syscall, flags, O_CREAT, O_CREAT},
                                              {syscall, flags, O_TMPFILE, O_TMPFILE}};
    AddRefusal({static_cast<int>(syscall), EPERM, {set_id(syscall, flags + 1), creates}}, program);
  }
  // Its mode is in memory, where seccomp cannot look.
  AddRefusal({SYS_openat2, ENOSYS, {}}, program);
}

// Allows whatever the program does not decide.
absl::Status InstallFilter(Instructions program) {
  program.push_back(Return(SECCOMP_RET_ALLOW));
  const sock_fprog filter{static_cast<uint16_t>(program.size()), program.data()};
  return Check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter),
               "cannot install a seccomp filter");
}

}  // namespace

absl::StatusOr<std::vector<sock_filter>> BuildSeccompFilter(const Policy& policy, bool maps_owner) {
  Instructions program = KnownCallsOnly();
  std::set<int> refused;
  const auto add = [&](const Refusal& refusal) {
    if (refusal.syscall > kNewestSyscall || refused.contains(refusal.syscall)) return;
    if (refusal.groups.empty()) refused.insert(refusal.syscall);
    AddRefusal(refusal, program);
  };
  // gVisor does not report a call that seccomp refuses, so it is left to refuse what it can itself.
  const bool traced = policy.hooks == HookSet::kTrace;
  for (const Refusal& refusal : DefaultRefusals()) {
    if (policy.nested_namespaces && BrowserNeeds(refusal)) continue;
    if (traced ? refusal.error == ENOSYS : !(policy.root && RootNeeds(refusal.syscall)))
      add(refusal);
  }
  if (traced) add({SYS_openat2, ENOSYS, {}});
  AddSocketLimits(program);
  // Root needs such files to install packages. What serves its folders refuses them instead.
  if (maps_owner && !policy.root) AddSetIdLimits(program);
  for (const Rule& rule : policy.rules) {
    if (traced || rule.of_runtime) continue;
    // Attributes can set permissions, and their LSM hooks know no path. Tools fall back to chmod.
    if (CanRefuse(policy.hooks) && rule.kind == PK_FILE && rule.blocks() &&
        (AccessesOf(rule) & PK_CHMOD) != 0) {
      for (const int syscall : {SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr,
                                SYS_lremovexattr, SYS_fremovexattr})
        add({syscall, EOPNOTSUPP, {}});
    }
    if (rule.kind != PK_SYSCALL || !rule.blocks()) continue;
    for (const Refusal& refusal : RefusalsOf(rule).value_or(std::vector<Refusal>())) add(refusal);
    if (program.size() >= BPF_MAXINSNS)
      return rule.where.Error("the blocking syscall rules are past seccomp's limit of ",
                              BPF_MAXINSNS, " instructions");
  }
  program.push_back(Return(SECCOMP_RET_ALLOW));
  return program;
}

absl::Status ForbidSetIdFiles() {
  Instructions program = KnownCallsOnly();
  AddSetIdLimits(program);
  for (const int syscall : {SYS_io_uring_setup, SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr})
    AddRefusal({syscall, EOPNOTSUPP, {}}, program);
  return InstallFilter(std::move(program));
}

absl::Status KeepGroups() {
  return InstallFilter({LoadSyscall(), IfEqual(SYS_setgroups, 0, 1), Fail(0)});
}

}  // namespace picket
