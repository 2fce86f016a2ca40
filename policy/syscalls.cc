#include "policy/syscalls.h"

#include <fnmatch.h>
#include <linux/prctl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "bpf/matcher/syscall_numbers.h"

namespace picket {

namespace {

struct Flag {
  absl::string_view name;
  pk_argument test;
};

constexpr const char* kForeignCall = "foreign_abi";
constexpr absl::string_view kNumberedCall = "syscall_";
constexpr uint32_t kWhole = ~0U;
constexpr uint32_t kCloneNewTime = 0x80;

const std::vector<Flag>& Flags() {
  static const std::vector<Flag> kFlags = [] {
    using Constants = std::initializer_list<std::pair<absl::string_view, uint32_t>>;
    std::vector<Flag> flags;
    const auto bits = [&flags](uint32_t syscall, uint32_t index, Constants constants) {
      for (const auto& [name, bit] : constants) flags.push_back({name, {syscall, index, bit, bit}});
    };
    const auto values = [&flags](uint32_t syscall, uint32_t index, uint32_t mask,
                                 Constants constants) {
      for (const auto& [name, value] : constants)
        flags.push_back({name, {syscall, index, mask, value}});
    };
#define NAMED(constant) {#constant, constant}
    const Constants namespaces = {NAMED(CLONE_NEWNS),    NAMED(CLONE_NEWUSER), NAMED(CLONE_NEWPID),
                                  NAMED(CLONE_NEWNET),   NAMED(CLONE_NEWIPC),  NAMED(CLONE_NEWUTS),
                                  NAMED(CLONE_NEWCGROUP)};
    bits(SYS_clone, 0, namespaces);
    bits(SYS_unshare, 0, namespaces);
    bits(SYS_setns, 1, namespaces);
    bits(SYS_unshare, 0, {{"CLONE_NEWTIME", kCloneNewTime}});
    bits(SYS_clone, 0,
         {NAMED(CLONE_THREAD), NAMED(CLONE_VM), NAMED(CLONE_FILES), NAMED(CLONE_PARENT)});
    for (const uint32_t syscall : {SYS_mmap, SYS_mprotect}) {
      bits(syscall, 2, {NAMED(PROT_READ), NAMED(PROT_WRITE), NAMED(PROT_EXEC)});
    }
    values(SYS_ptrace, 0, kWhole,
           {NAMED(PTRACE_TRACEME), NAMED(PTRACE_ATTACH), NAMED(PTRACE_SEIZE),
            NAMED(PTRACE_POKETEXT), NAMED(PTRACE_POKEDATA)});
#ifdef __x86_64__
    values(SYS_ptrace, 0, kWhole, {NAMED(PTRACE_SETREGS)});
#endif
    // In a sandbox's own PID namespace, init is the only process that is not the workload's.
    values(SYS_ptrace, 1, kWhole, {{"OUTSIDE", 1}});
    values(SYS_process_vm_readv, 0, kWhole, {{"OUTSIDE", 1}});
    values(SYS_process_vm_writev, 0, kWhole, {{"OUTSIDE", 1}});
    values(SYS_io_uring_enter, 0, kWhole, {{kRingOperation, PK_RING_OPERATION}});
    values(SYS_socket, 0, kWhole,
           {NAMED(AF_UNIX), NAMED(AF_INET), NAMED(AF_INET6), NAMED(AF_NETLINK), NAMED(AF_PACKET),
            NAMED(AF_ALG), NAMED(AF_VSOCK)});
    values(SYS_socket, 1, 0xf, {NAMED(SOCK_STREAM), NAMED(SOCK_DGRAM), NAMED(SOCK_RAW)});
    values(SYS_ioctl, 1, kWhole, {NAMED(TIOCSTI), NAMED(TIOCLINUX)});
    values(SYS_prctl, 0, kWhole,
           {NAMED(PR_SET_NAME), NAMED(PR_SET_DUMPABLE), NAMED(PR_SET_PTRACER)});
#undef NAMED
    return flags;
  }();
  return kFlags;
}

// The sensor sees a call as it returns.
bool Returns(int syscall) {
  return syscall != SYS_exit && syscall != SYS_exit_group && syscall != SYS_rt_sigreturn;
}

struct NewerSyscall {
  int number;
  absl::string_view name;
};

// The calls that libseccomp may not know.
const std::vector<NewerSyscall>& NewerSyscalls() {
  static const std::vector<NewerSyscall> kNewer = {
#ifdef __x86_64__
      {335, "uretprobe"},         {336, "uprobe"},
#endif
      {451, "cachestat"},         {452, "fchmodat2"},
      {453, "map_shadow_stack"},  {454, "futex_wake"},
      {455, "futex_wait"},        {456, "futex_requeue"},
      {457, "statmount"},         {458, "listmount"},
      {459, "lsm_get_self_attr"}, {460, "lsm_set_self_attr"},
      {461, "lsm_list_modules"},  {462, "mseal"},
      {463, "setxattrat"},        {464, "getxattrat"},
      {465, "listxattrat"},       {466, "removexattrat"},
      {467, "open_tree_attr"},    {468, "file_getattr"},
      {469, "file_setattr"},      {470, "listns"},
      {471, "rseq_slice_yield"},  {472, "fchroot"}};
  return kNewer;
}

// Returns the call's name, or an empty string where Picket does not know it.
std::string KnownSyscallName(int number) {
  const auto found = std::ranges::find(NewerSyscalls(), number, &NewerSyscall::number);
  if (found != NewerSyscalls().end()) return std::string(found->name);
  // A newer libseccomp must not make a call look known whose effect the sensor does not judge.
  if (number > kNewestSyscall) return "";
  const std::unique_ptr<char, decltype(&free)> name(
      seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number), &free);
  return name ? name.get() : "";
}

// Returns the names by number, up to PK_HIGH_CALLS. A number without a call has an empty name.
const std::vector<std::string>& KnownSyscallNames() {
  static const std::vector<std::string> kNames = [] {
    std::vector<std::string> names;
    for (int number = 0; number <= PK_HIGH_CALLS; ++number)
      names.push_back(KnownSyscallName(number));
    return names;
  }();
  return kNames;
}

absl::Status AddMatching(const Value& name, std::set<int>& syscalls) {
  const std::vector<std::string>& known = KnownSyscallNames();
  bool any = false;
  for (int number = 0; number <= PK_HIGH_CALLS; ++number) {
    const bool is_unknown = known[number].empty();
    if (Returns(number) &&
        ((is_unknown && name.text == kUnknownSyscalls) ||
         fnmatch(name.text.c_str(), (is_unknown ? SyscallName(number) : known[number]).c_str(),
                 0) == 0)) {
      syscalls.insert(number);
      any = true;
    }
  }
  // One list serves both processors, though arm64 lacks the older calls, such as mkdir.
  if (any ||
      (!kIsX86 && seccomp_syscall_resolve_name_arch(SCMP_ARCH_X86_64, name.text.c_str()) >= 0))
    return absl::OkStatus();
  return name.where.Error(
      "unknown syscall ", Quoted(name.text),
      Suggest(name.text, std::vector<absl::string_view>(known.begin(), known.end())));
}

const Condition* NameAlone(const Clause& clause) {
  return clause.conditions.size() == 1 ? clause.Find(Field::kName) : nullptr;
}

absl::StatusOr<std::set<int>> SyscallsNamedByAll(const Condition& condition) {
  ASSIGN_OR_RETURN(std::set<int> syscalls, SyscallsNamed(condition.all[0]));
  for (size_t i = 1; i < condition.all.size(); ++i) {
    ASSIGN_OR_RETURN(const std::set<int> others, SyscallsNamed(condition.all[i]));
    std::erase_if(syscalls, [&others](int number) { return !others.contains(number); });
  }
  return syscalls;
}

}  // namespace

std::string SyscallName(int number) {
  if (number == PK_FOREIGN_CALL) return kForeignCall;
  const std::string name = KnownSyscallName(number);
  return name.empty() ? absl::StrCat(kNumberedCall, number & ~PK_HIGH_CALL_BIT) : name;
}

absl::StatusOr<std::set<int>> SyscallsNamed(const AnyOf& names) {
  std::set<int> syscalls;
  for (const Value& name : names) {
    const int number = SyscallNumber(name.text);
    if (number >= PK_HIGH_CALL_BIT)
      return name.where.Error("calls from ", PK_HIGH_CALLS, " up cannot be told apart; name them ",
                              "all with ", kUnknownSyscalls);
    if (number < 0) {
      RETURN_IF_ERROR(AddMatching(name, syscalls));
    } else if (Returns(number)) {
      syscalls.insert(number);
    } else {
      return name.where.Error(name.text, " cannot be judged, because it never returns");
    }
  }
  if (syscalls.empty() && !names.empty())
    return names[0].where.Error(kArchitecture, " has no syscall ", Quoted(names[0].text),
                                "; list beside it the one that does its work there");
  return syscalls;
}

absl::StatusOr<std::set<int>> SyscallsOf(const Rule& rule) {
  const Condition* name = rule.match.Find(Field::kName);
  ASSIGN_OR_RETURN(std::set<int> syscalls, name != nullptr ? SyscallsNamedByAll(*name)
                                                           : SyscallsNamed({{"*", rule.where}}));
  if (const Condition* flags = rule.match.Find(Field::kFlags)) {
    const std::set<int> named = syscalls;
    for (const AnyOf& any : flags->all) {
      ASSIGN_OR_RETURN(const std::vector<pk_argument> tests, FlagTests(any, named));
      std::erase_if(syscalls, [&tests](uint32_t number) {
        return std::none_of(tests.begin(), tests.end(),
                            [number](const pk_argument& test) { return test.syscall == number; });
      });
    }
  }
  for (const Clause& except : rule.except) {
    if (const Condition* only = NameAlone(except)) {
      ASSIGN_OR_RETURN(const std::set<int> excepted, SyscallsNamedByAll(*only));
      for (const int number : excepted) syscalls.erase(number);
    }
  }
  return syscalls;
}

absl::StatusOr<std::vector<pk_argument>> FlagTests(const AnyOf& flags,
                                                   const std::set<int>& syscalls) {
  std::vector<pk_argument> tests;
  for (const Value& wanted : flags) {
    const size_t before = tests.size();
    std::set<absl::string_view> choices;
    for (const Flag& flag : Flags()) {
      if (!syscalls.contains(static_cast<int>(flag.test.syscall))) continue;
      choices.insert(flag.name);
      if (absl::EqualsIgnoreCase(flag.name, wanted.text)) tests.push_back(flag.test);
    }
    if (tests.size() == before) {
      return wanted.where.Error("Picket knows no flag ", Quoted(wanted.text),
                                " of this rule's syscalls",
                                Suggest(wanted.text, std::vector(choices.begin(), choices.end())));
    }
  }
  return tests;
}

std::vector<absl::string_view> FlagsShown(int syscall, const __u64* arguments) {
  std::vector<absl::string_view> names;
  for (const auto& [name, test] : Flags()) {
    if (static_cast<int>(test.syscall) == syscall &&
        (arguments[test.index] & test.mask) == test.value)
      names.push_back(name);
  }
  return names;
}

const std::vector<Refusal>& DefaultRefusals() {
  static const std::vector<Refusal> kRefusals = [] {
    std::vector<Refusal> refusals;
    for (const int syscall : {SYS_mount,
                              SYS_umount2,
                              SYS_pivot_root,
                              SYS_chroot,
                              SYS_open_tree,
                              SYS_move_mount,
                              SYS_fsopen,
                              SYS_fsconfig,
                              SYS_fsmount,
                              SYS_fspick,
                              SYS_mount_setattr,
                              SYS_setns,
                              SYS_init_module,
                              SYS_finit_module,
                              SYS_delete_module,
                              SYS_kexec_load,
                              SYS_kexec_file_load,
                              SYS_reboot,
                              SYS_bpf,
                              SYS_perf_event_open,
                              SYS_userfaultfd,
                              SYS_add_key,
                              SYS_request_key,
                              SYS_keyctl,
                              SYS_open_by_handle_at,
                              SYS_fanotify_init,
                              SYS_swapon,
                              SYS_swapoff,
                              SYS_acct,
                              SYS_quotactl,
                              SYS_quotactl_fd,

                              SYS_syslog}) {
      refusals.push_back({syscall, EPERM, {}});
    }
    // These hide their work from seccomp or the sensor. On ENOSYS, runtimes use the older calls.
    for (const int syscall :
         {SYS_clone3, SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register}) {
      refusals.push_back({syscall, ENOSYS, {}});
    }
#ifdef __x86_64__
    refusals.insert(refusals.end(),
                    {{SYS_iopl, EPERM, {}}, {SYS_ioperm, EPERM, {}}, {SYS_uselib, ENOSYS, {}}});
#endif
    for (const auto& [name, test] : Flags()) {
      const bool makes_namespace = absl::StartsWith(name, "CLONE_NEW") && test.syscall != SYS_setns;
      if (makes_namespace || test.syscall == SYS_ioctl)
        refusals.push_back({static_cast<int>(test.syscall), EPERM, {{test}}});
    }
    return refusals;
  }();
  return kRefusals;
}

std::optional<std::vector<Refusal>> RefusalsOf(const Rule& rule) {
  const auto seccomp_sees = [](const Condition& condition) {
    return condition.field == Field::kName || condition.field == Field::kFlags;
  };
  const absl::StatusOr<std::set<int>> syscalls = SyscallsOf(rule);
  if (!syscalls.ok() || rule.rate ||
      !std::all_of(rule.except.begin(), rule.except.end(), NameAlone) ||
      !std::all_of(rule.match.conditions.begin(), rule.match.conditions.end(), seccomp_sees)) {
    return std::nullopt;
  }
  std::vector<Refusal> refusals;
  const Condition* flags = rule.match.Find(Field::kFlags);
  for (const int syscall : *syscalls) {
    Refusal& refusal = refusals.emplace_back(Refusal{syscall, EPERM, {}});
    for (size_t i = 0; flags != nullptr && i < flags->all.size(); ++i) {
      std::vector<pk_argument>& group = refusal.groups.emplace_back();
      for (const Value& flag : flags->all[i]) {
        const auto tests = FlagTests({flag}, {syscall});
        if (tests.ok()) group.insert(group.end(), tests->begin(), tests->end());
      }
    }
  }
  return refusals;
}

bool RootNeeds(int syscall) {
  static const std::set<int> kNeeded = {
      SYS_mount,         SYS_umount2, SYS_pivot_root, SYS_chroot,  SYS_open_tree,
      SYS_move_mount,    SYS_fsopen,  SYS_fsconfig,   SYS_fsmount, SYS_fspick,
      SYS_mount_setattr, SYS_setns,   SYS_clone,      SYS_unshare, SYS_keyctl};
  return kNeeded.contains(syscall);
}

std::array<uint64_t, 6> ArgumentsShowing(int syscall, const std::vector<std::string>& flags) {
  std::array<uint64_t, 6> arguments{};
  for (const auto& [name, test] : Flags()) {
    if (static_cast<int>(test.syscall) == syscall && std::ranges::count(flags, name) > 0)
      arguments[test.index] |= test.value;
  }
  // Where zero is a value with a name, its absence needs another.
  for (const auto& [name, test] : Flags()) {
    if (static_cast<int>(test.syscall) == syscall && test.value == 0 &&
        arguments[test.index] == 0 && std::ranges::count(flags, name) == 0)
      arguments[test.index] = test.mask;
  }
  return arguments;
}

int SyscallNumber(const std::string& name) {
  if (name == kForeignCall) return PK_FOREIGN_CALL;
  // Also for a call that had no name yet when a policy or a trail was written.
  absl::string_view digits = name;
  if (int number = 0; absl::ConsumePrefix(&digits, kNumberedCall) &&
                      absl::SimpleAtoi(digits, &number) && number >= 0)
    return number < PK_HIGH_CALLS ? number : number | PK_HIGH_CALL_BIT;
  if (const int number = seccomp_syscall_resolve_name(name.c_str());
      number >= 0 && number <= kNewestSyscall)
    return number;
  const auto found = std::ranges::find(NewerSyscalls(), name, &NewerSyscall::name);
  return found == NewerSyscalls().end() ? -1 : found->number;
}

}  // namespace picket
