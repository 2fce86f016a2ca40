// Syscalls and their flags by name.
#ifndef PICKET_POLICY_SYSCALLS_H_
#define PICKET_POLICY_SYSCALLS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/architecture.h"
#include "base/status.h"
#include "bpf/abi.h"
#include "policy/model.h"

namespace picket {

// The highest syscall number that Picket knows. In a launched sandbox, newer calls fail with
// ENOSYS, on which programs use the older ones.
inline constexpr int kNewestSyscall = 452;
// No call has a number in this range, and a launched sandbox refuses them likewise.
inline constexpr int kFirstUnassignedSyscall = kIsX86 ? 337 : 295;
inline constexpr int kLastUnassignedSyscall = 423;
// In a rule, this name stands for every call that Picket has no name for.
inline constexpr const char* kUnknownSyscalls = "unknown";

// As a flag of io_uring_enter: a ring was given an operation that can reach a file or a socket.
inline constexpr const char* kRingOperation = "UNSEEN_OPERATION";

// Returns the call's name, or "syscall_N" where Picket has none for it.
std::string SyscallName(int number);

// The calls that the names, which may be globs, stand for.
absl::StatusOr<std::set<int>> SyscallsNamed(const AnyOf& names);
// The calls that a syscall rule's `name` allows and its exceptions by name alone do not remove.
absl::StatusOr<std::set<int>> SyscallsOf(const Rule& rule);

// Returns argument tests, any of which shows one of the flags, for those of `syscalls` that have
// it.
absl::StatusOr<std::vector<pk_argument>> FlagTests(const AnyOf& flags,
                                                   const std::set<int>& syscalls);
// The names of the flags that a call's six arguments show.
std::vector<absl::string_view> FlagsShown(int syscall, const __u64* arguments);

// Returns arguments that show just those flags. It is the reverse of FlagsShown.
std::array<uint64_t, 6> ArgumentsShowing(int syscall, const std::vector<std::string>& flags);
// The reverse of SyscallName; -1 for a text that it never returns.
int SyscallNumber(const std::string& name);

// A call that seccomp fails, if each group has a test that holds.
struct Refusal {
  int syscall = 0;
  int error = 0;
  std::vector<std::vector<pk_argument>> groups;
};

// Returns the calls that seccomp refuses in every sandbox, whatever its policy.
const std::vector<Refusal>& DefaultRefusals();
// Whether a workload that runs as root needs this otherwise refused call, to build containers
// within its user namespace.
bool RootNeeds(int syscall);

// Returns the rule as seccomp refusals, or nothing where it needs more than seccomp sees: a
// program, a mark or a rate.
std::optional<std::vector<Refusal>> RefusalsOf(const Rule& rule);

}  // namespace picket

#endif  // PICKET_POLICY_SYSCALLS_H_
