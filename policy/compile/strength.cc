#include "policy/compile/strength.h"

#include <absl/strings/ascii.h>
#include <sys/syscall.h>

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "policy/address.h"
#include "policy/compile/model_hosts.h"
#include "policy/compile/rule_checks.h"
#include "policy/compile/rule_needs.h"
#include "policy/parse/rule.h"
#include "policy/parse/secrets.h"
#include "policy/syscalls.h"

namespace picket {

namespace {

// The LSM hooks see the start of tracing, but not the requests that follow it.
bool OnlyAttaches(const Rule& rule) {
  const auto attaches = [](const Value& flag) {
    const std::string name = absl::AsciiStrToUpper(flag.text);
    return name == "PTRACE_ATTACH" || name == "PTRACE_SEIZE" || name == "PTRACE_TRACEME";
  };
  const auto heeds_result = [](const Clause& clause) {
    return clause.Find(Field::kFailed) != nullptr;
  };
  const Condition* flags = rule.match.Find(Field::kFlags);
  return flags != nullptr && std::all_of(flags->all[0].begin(), flags->all[0].end(), attaches) &&
         !heeds_result(rule.match) &&
         std::none_of(rule.except.begin(), rule.except.end(), heeds_result);
}

bool TestsArguments(const Rule& rule) {
  return TestsField(rule, Field::kArgs) || TestsField(rule, Field::kCommand) || ReadsCommands(rule);
}

// Whether it can match a connection that stays inside the sandbox.
bool ReachesLoopback(const Rule& rule) {
  const auto admits = [&rule](Field field, auto holds) {
    const Condition* condition = rule.match.Find(field);
    return condition == nullptr ||
           std::any_of(condition->all[0].begin(), condition->all[0].end(), holds);
  };
  const auto holds_loopback = [](const Value& value) {
    const Cidr cidr = Cidr::Parse(value.text).value_or(Cidr());
    return cidr.address.is_loopback() || cidr.Contains(*Address::Parse("127.0.0.1")) ||
           cidr.Contains(*Address::Parse("::1"));
  };
  return admits(Field::kOutside, [](const Value& value) { return value.text != "true"; }) &&
         admits(Field::kHost,
                [](const Value& host) { return HostMatches(host.text, "localhost"); }) &&
         admits(Field::kCidr, holds_loopback);
}

Strength FileStrength(const Rule& rule, uint32_t access, HookSet hooks) {
  if ((rule.fenced & access) != 0) return Strength::kPrevented;
  if (hooks == HookSet::kTrace)
    return access <= PK_CREATE ? Strength::kDetected : Strength::kUnsupported;
  if (CanRefuse(hooks)) return Strength::kPrevented;
  return access == PK_READ ? Strength::kStopped : Strength::kDetected;
}

// Why a rule that should block is no more than detected.
absl::string_view ExplainDetected(const Rule& rule, const Policy& policy) {
  if (rule.kind == PK_FILE && policy.hooks == HookSet::kTrace)
    return "gVisor reports only opens, afterwards and by the path as typed, so a link evades it";
  if (rule.kind == PK_FILE && policy.root)
    return "it refuses the paths that it names, but root can mount a file at another";
  return "what is only detected has happened by the time Picket acts";
}

absl::string_view AdviseOnUnsupported(const Rule& rule) {
  if (NeedsKernelDetail(rule)) return "drop what this tier does not report";
  return rule.kind == PK_FILE
             ? "name only the accesses read, write and create, or paths that a mount can fence"
             : "drop its condition on stdin";
}

Strength SyscallStrength(const Rule& rule, bool lsm, const Policy& policy) {
  if (policy.tier == TierName::kPod)
    return rule.fenced != 0 || (lsm && OnlyAttaches(rule)) ? Strength::kPrevented
                                                           : Strength::kDetected;
  if (RefusalsOf(rule) || (lsm && OnlyAttaches(rule))) return Strength::kPrevented;
  const auto always_refused = [&policy](int syscall) {
    if (syscall > kNewestSyscall) return true;
    return !(policy.root && RootNeeds(syscall)) &&
           !(policy.nested_namespaces && syscall == SYS_chroot) &&
           std::any_of(DefaultRefusals().begin(), DefaultRefusals().end(),
                       [syscall](const Refusal& refusal) {
                         return refusal.syscall == syscall && refusal.groups.empty();
                       });
  };
  const std::set<int> syscalls = SyscallsOf(rule).value_or(std::set<int>());
  return std::all_of(syscalls.begin(), syscalls.end(), always_refused) ? Strength::kPrevented
                                                                       : Strength::kDetected;
}

void WarnOfUnsetMarks(const Policy& policy, std::vector<std::string>& warnings) {
  absl::flat_hash_set<std::string> known;
  for (const Rule& rule : policy.rules) known.insert(rule.marks.begin(), rule.marks.end());
  for (const Rule& rule : policy.rules) {
    const Condition* marked = rule.match.Find(Field::kMarked);
    if (marked == nullptr || rule.built_in) continue;
    for (const AnyOf& marks : marked->all) {
      for (const Value& mark : marks) {
        if (known.insert(mark.text).second)
          warnings.push_back(
              absl::StrCat(mark.where.ToString(), ": no rule sets the mark ", Quoted(mark.text)));
      }
    }
  }
}

}  // namespace

bool TestsField(const Rule& rule, Field field) {
  const auto heeds = [field](const Clause& clause) { return clause.Find(field) != nullptr; };
  return heeds(rule.match) || std::any_of(rule.except.begin(), rule.except.end(), heeds);
}

Strength RuleStrength::weakest() const {
  Strength weakest = Strength::kPrevented;
  for (const auto& [name, strength] : parts) weakest = std::min(weakest, strength);
  return weakest;
}

std::string RuleStrength::ToString() const {
  std::map<Strength, std::vector<std::string>, std::greater<>> groups;
  for (const auto& [name, strength] : parts) groups[strength].push_back(name);
  if (groups.size() <= 1) return NameIn(kStrengthNames, weakest());
  return absl::StrJoin(groups, ", ", [](std::string* out, const auto& group) {
    absl::StrAppend(out, NameIn(kStrengthNames, group.first), " (",
                    absl::StrJoin(group.second, ", "), ")");
  });
}

RuleStrength StrengthOf(const Rule& rule, const Policy& policy) {
  // A runtime is guarded by the host, whose weaker set is assumed.
  const HookSet hooks = rule.of_runtime ? HookSet::kTracepoints : policy.hooks;
  const bool lsm = CanRefuse(hooks);
  const bool traced = hooks == HookSet::kTrace;
  const bool pod = policy.tier == TierName::kPod;
  RuleStrength result;
  const auto add_bits = [&result](const auto& names, uint32_t bits, auto strength_of) {
    for (size_t i = 0; i < names.size(); ++i) {
      if ((bits >> i & 1) != 0) result.parts.emplace_back(names[i], strength_of(1U << i));
    }
  };
  // The host cannot read a guest's programs.
  if ((traced && NeedsKernelDetail(rule)) ||
      (policy.tier == TierName::kMicrovm && UsesField(rule, TextField::kSha256))) {
    result.parts.emplace_back(kKindNames[rule.kind], Strength::kUnsupported);
  } else if (rule.kind == PK_LISTEN) {
    result.parts.emplace_back("listen", Strength::kStopped);
  } else if (rule.kind == PK_FILE) {
    add_bits(kAccessNames, AccessesOf(rule), [&](uint32_t access) {
      if (policy.root && !rule.of_runtime && (rule.fenced & access) == 0)
        return Strength::kDetected;
      // Extended attributes can set permissions, and only seccomp can refuse them.
      if (pod && lsm && access == PK_CHMOD) return Strength::kDetected;
      return FileStrength(rule, access, hooks);
    });
  } else if (rule.kind == PK_CONNECT) {
    add_bits(kProtocolNames, ProtocolsOf(rule), [&](uint32_t protocol) {
      if (pod && traced) return Strength::kDetected;
      if (protocol != PK_UNIX) return Strength::kPrevented;
      if (traced) return Strength::kDetected;
      return lsm ? Strength::kPrevented : Strength::kStopped;
    });
    if (traced && ProtocolsOf(rule) != PK_UNIX && ReachesLoopback(rule))
      result.parts.emplace_back("loopback", Strength::kDetected);
  } else if (rule.kind == PK_DNS || rule.kind == PK_HTTP || rule.kind == PK_TOOL) {
    result.parts.emplace_back(kKindNames[rule.kind], Strength::kPrevented);
  } else if (traced) {
    result.parts.emplace_back(kKindNames[rule.kind], TestsField(rule, Field::kStdin)
                                                         ? Strength::kUnsupported
                                                         : Strength::kDetected);
  } else if (rule.kind == PK_EXEC) {
    result.parts.emplace_back(
        "exec", lsm && !TestsArguments(rule) ? Strength::kPrevented : Strength::kStopped);
  } else {
    result.parts.emplace_back("syscall", SyscallStrength(rule, lsm, policy));
  }
  for (auto& [name, strength] : result.parts)
    strength = rule.in_user_space ? std::min(strength, Strength::kDetected) : strength;
  return result;
}

RuleStrength EffectOf(const Rule& rule, const Policy& policy) {
  RuleStrength effect = StrengthOf(rule, policy);
  for (auto& [name, strength] : effect.parts)
    strength = rule.action < PK_DENY ? std::min(strength, Strength::kDetected) : strength;
  return effect;
}

std::vector<std::string> FindWeakPackRules(const Policy& policy) {
  std::vector<std::string> warnings;
  for (const Rule& rule : policy.rules) {
    if (!rule.built_in || rule.require || !rule.where.ToString().starts_with("picket:pack/"))
      continue;
    const RuleStrength strength = StrengthOf(rule, policy);
    const bool is_unseen = strength.weakest() == Strength::kUnsupported;
    if (is_unseen || (rule.blocks() && strength.weakest() == Strength::kDetected))
      warnings.push_back(absl::StrCat(rule.where.ToString(), ": rule ", Quoted(rule.id), " is ",
                                      strength.ToString(), ": ",
                                      is_unseen ? "this tier does not report all that it needs"
                                                : ExplainDetected(rule, policy)));
  }
  return warnings;
}

absl::StatusOr<std::vector<std::string>> CheckStrengths(const Policy& policy) {
  constexpr size_t kMostWarnings = 10;
  std::vector<std::string> warnings;
  for (const Rule& rule : policy.rules) {
    if (rule.built_in && !rule.require) continue;
    const RuleStrength strength = StrengthOf(rule, policy);
    if (strength.weakest() == Strength::kUnsupported) {
      return rule.where.Error("on the ", NameIn(kTierNames, policy.tier), " tier, rule ",
                              Quoted(rule.id), " is ", strength.ToString(), "; ",
                              AdviseOnUnsupported(rule), ", or choose another tier");
    }
    if (rule.require > strength.weakest()) {
      return rule.where.Error("rule ", Quoted(rule.id), " requires ",
                              NameIn(kStrengthNames, *rule.require), ", but here it is ",
                              strength.ToString());
    }
    if (rule.blocks() && !rule.require && strength.weakest() == Strength::kDetected) {
      warnings.push_back(absl::StrCat(rule.where.ToString(), ": rule ", Quoted(rule.id), " is ",
                                      strength.ToString(), ": ", ExplainDetected(rule, policy)));
    }
  }
  for (const std::string& fault : FindDeadConditions(policy)) warnings.push_back(fault);
  WarnOfUnsetMarks(policy, warnings);
  WarnOfUnreachableSecrets(policy, warnings);
  WarnOfUnwatchedModels(policy, warnings);
  if (warnings.size() > kMostWarnings) {
    const size_t more = warnings.size() - kMostWarnings;
    warnings.resize(kMostWarnings);
    warnings.push_back(absl::StrCat("and ", more, " more"));
  }
  return warnings;
}

}  // namespace picket
