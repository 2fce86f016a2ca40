#include "agent/containers/seccomp_profile.h"

#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "bpf/matcher/syscall_numbers.h"
#include "policy/compile/rule_needs.h"
#include "policy/syscalls.h"

namespace picket {

namespace {

// A call, or those of its uses that pass one test.
struct RefusedCall {
  std::string name() const { return SyscallName(syscall); }
  std::string key() const {
    return test ? absl::StrCat(name(), " ", test->index, "&", test->mask, "=", test->value)
                : name();
  }
  Json arguments() const {
    return Json::array({{{"index", test->index},
                         {"value", test->mask},
                         {"valueTwo", test->value},
                         {"op", "SCMP_CMP_MASKED_EQ"}}});
  }

  int syscall = 0;
  int error = EPERM;
  std::optional<pk_argument> test;
};

// Empty where a profile cannot say the rule.
std::vector<RefusedCall> CallsToRefuse(const Rule& rule) {
  if (rule.kind != PK_SYSCALL || !rule.blocks()) return {};
  if (JudgesRingOperations(rule) && rule.except.empty())
    return {{SYS_io_uring_setup, ENOSYS}, {SYS_io_uring_enter, ENOSYS}};
  std::vector<RefusedCall> calls;
  for (const Refusal& refusal : RefusalsOf(rule).value_or(std::vector<Refusal>())) {
    if (refusal.groups.size() > 1) return {};
    if (refusal.groups.empty()) calls.push_back({refusal.syscall, refusal.error});
    for (const std::vector<pk_argument>& group : refusal.groups) {
      for (const pk_argument& test : group) calls.push_back({refusal.syscall, refusal.error, test});
    }
    // Its flags are in memory, where seccomp cannot look. On ENOSYS, programs use clone.
    if (refusal.syscall == SYS_clone) calls.push_back({SYS_clone3, ENOSYS});
  }
  return calls;
}

// The runtime loads the profile before it has finished with these, so the sensor alone judges them.
bool RuntimeNeeds(const RefusedCall& call) {
  if (call.syscall == SYS_clone && call.test)
    return (call.test->mask & (CLONE_THREAD | CLONE_VM | CLONE_FILES | CLONE_PARENT)) != 0;
  return MatchesAny(
      call.name(),
      {"cap[gs]et", "*chdir",  "clone",       "close*",     "dup*",      "epoll_*",   "eventfd2",
       "execve*",   "exit*",   "*access*",    "fchown*",    "fcntl",     "*stat*",    "futex*",
       "get*",      "lseek",   "madvise",     "mmap",       "mprotect",  "munmap",    "*sleep",
       "open",      "openat*", "personality", "pipe2",      "prctl",     "prlimit64", "read*",
       "rseq",      "rt_sig*", "sched_*",     "set*[ug]id", "setgroups", "set_*",     "sigaltstack",
       "tgkill",    "write"});
}

bool LetsThrough(const std::string& action) {
  return !MatchesAny(action, {"SCMP_ACT_ERRNO", "SCMP_ACT_KILL*", "SCMP_ACT_TRAP"});
}

bool AllowsByDefault(const Json& profile) { return LetsThrough(TextOf(profile, "defaultAction")); }

bool EntryNames(const Json& entry, const std::string& name) {
  return std::ranges::count(TextsOf(entry, "names"), name) > 0;
}

// Whether the entry applies to no use of the call that passes the test.
bool EntryExcludes(const Json& entry, const pk_argument& test) {
  const Json& arguments = FieldOf(entry, "args");
  return arguments.size() == 1 && TextOf(arguments[0], "op") == "SCMP_CMP_MASKED_EQ" &&
         NumberOf(arguments[0], "index") == test.index &&
         ((NumberOf(arguments[0], "valueTwo") ^ test.value) & NumberOf(arguments[0], "value") &
          test.mask) != 0;
}

bool EntryCovers(const Json& entry, const RefusedCall& call) {
  const Json& arguments = FieldOf(entry, "args");
  return arguments.empty() ||
         (call.test && arguments.size() == 1 &&
          TextOf(arguments[0], "op") == "SCMP_CMP_MASKED_EQ" &&
          std::ranges::all_of(std::array{"index", "value", "valueTwo"}, [&](const char* key) {
            return NumberOf(arguments[0], key) == NumberOf(call.arguments()[0], key);
          }));
}

bool ProfileRefuses(const Json& profile, const RefusedCall& call) {
  const std::string name = call.name();
  bool refuses = !AllowsByDefault(profile);
  for (const Json& entry : FieldOf(profile, "syscalls")) {
    if (!EntryNames(entry, name)) continue;
    if (!LetsThrough(TextOf(entry, "action"))) {
      refuses |= EntryCovers(entry, call);
    } else if (!call.test || !EntryExcludes(entry, *call.test)) {
      return false;
    }
  }
  return refuses;
}

void AddRefusedCall(const RefusedCall& call, Json& profile) {
  const std::string name = call.name();
  Json& entries = profile["syscalls"];
  const auto is_named = [&name](const Json& entry) { return EntryNames(entry, name); };
  const auto passes = [&](const Json& entry) {
    return is_named(entry) && LetsThrough(TextOf(entry, "action"));
  };
  // libseccomp cannot make an exception to an entry that allows.
  if (call.test && std::ranges::any_of(entries, passes)) return;
  Json kept = Json::array();
  for (Json& entry : entries) {
    std::vector<std::string> names = TextsOf(entry, "names");
    if (passes(entry)) std::erase(names, name);
    entry["names"] = names;
    if (!names.empty()) kept.push_back(std::move(entry));
  }
  entries = std::move(kept);
  // It is refused by now, and perhaps more harshly.
  if (!AllowsByDefault(profile) && TextOf(profile, "defaultAction") != "SCMP_ACT_ERRNO") return;
  entries.push_back(
      {{"names", Json::array({name})}, {"action", "SCMP_ACT_ERRNO"}, {"errnoRet", call.error}});
  if (call.test) entries.back()["args"] = call.arguments();
}

// NRI's runtimes drop the default's error from a profile that a plugin has set.
void SpellOutDefaultError(Json& profile) {
  const int64_t error = NumberOf(profile, "defaultErrnoRet", EPERM);
  if (error == EPERM || TextOf(profile, "defaultAction") != "SCMP_ACT_ERRNO") return;
  std::set<std::string> names;
  for (int number = 0; number < PK_HIGH_CALLS; ++number) names.insert(SyscallName(number));
  std::erase_if(names, [](const std::string& name) { return name.starts_with("syscall_"); });
  for (const Json& entry : profile["syscalls"]) {
    for (const std::string& name : TextsOf(entry, "names")) names.erase(name);
  }
  profile["syscalls"].push_back(
      {{"names", names}, {"action", "SCMP_ACT_ERRNO"}, {"errnoRet", error}});
}

}  // namespace

std::optional<Json> AddRefusals(const Json& profile, const Policy& policy) {
  Json changed = profile;
  if (profile.is_null()) {
    changed = {{"defaultAction", "SCMP_ACT_ALLOW"}, {"syscalls", Json::array()}};
    // Otherwise seccomp itself would kill for a 32-bit call, whatever the policy says.
    changed["architectures"] = kIsX86 ? Json{"SCMP_ARCH_X86_64", "SCMP_ARCH_X86", "SCMP_ARCH_X32"}
                                      : Json::array({"SCMP_ARCH_AARCH64", "SCMP_ARCH_ARM"});
  }
  const Json before = changed;
  for (const Rule& rule : policy.rules) {
    for (const RefusedCall& call : CallsToRefuse(rule)) {
      if (call.syscall < PK_HIGH_CALLS && !call.name().starts_with("syscall_") &&
          !RuntimeNeeds(call) && !ProfileRefuses(changed, call))
        AddRefusedCall(call, changed);
    }
  }
  if (changed == before) return std::nullopt;
  SpellOutDefaultError(changed);
  return changed;
}

std::set<std::string> RefusedBy(const Json& profile, const Policy& policy) {
  // A runtime passes over the name of a call that its libseccomp does not know.
  constexpr int kNewestOfLibseccomp = SYS_mount_setattr;
  std::set<std::string> refused;
  if (profile.is_null()) return refused;
  for (const Rule& rule : policy.rules) {
    for (const RefusedCall& call : CallsToRefuse(rule)) {
      if (call.syscall <= (AllowsByDefault(profile) ? kNewestOfLibseccomp : PK_HIGH_CALLS - 1) &&
          ProfileRefuses(profile, call))
        refused.insert(call.key());
    }
  }
  return refused;
}

void MarkRefusedRules(const std::set<std::string>& refused, Policy& policy) {
  if (refused.empty()) return;
  for (Rule& rule : policy.rules) {
    const std::vector<RefusedCall> calls = CallsToRefuse(rule);
    if (!calls.empty() && std::ranges::all_of(calls, [&](const RefusedCall& call) {
          return refused.contains(call.key());
        }))
      rule.fenced = 1;
  }
}

}  // namespace picket
