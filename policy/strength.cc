#include "policy/strength.h"

#include <absl/strings/ascii.h>
#include <sys/syscall.h>

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "policy/parse_rule.h"
#include "policy/secrets.h"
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

bool HeedsArguments(const Rule& rule) {
  const auto heeds = [](const Clause& clause) {
    return clause.Find(Field::kArgs) != nullptr || clause.Find(Field::kCommand) != nullptr;
  };
  return heeds(rule.match) || std::any_of(rule.except.begin(), rule.except.end(), heeds);
}

Strength SyscallStrength(const Rule& rule, bool lsm) {
  if (RefusalsOf(rule) || (lsm && OnlyAttaches(rule))) return Strength::kPrevented;
  const auto always_refused = [](int syscall) {
    return std::any_of(StandingRefusals().begin(), StandingRefusals().end(),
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

RuleStrength StrengthOf(const Rule& rule, HookSet hooks) {
  const bool lsm = hooks == HookSet::kLsm;
  RuleStrength result;
  const auto add_bits = [&result](const auto& names, uint32_t bits, auto strength_of) {
    for (size_t i = 0; i < names.size(); ++i) {
      if ((bits >> i & 1) != 0) result.parts.emplace_back(names[i], strength_of(1U << i));
    }
  };
  if (rule.kind == PK_FILE) {
    add_bits(kAccessNames, AccessesOf(rule), [&](uint32_t access) {
      if (lsm || (rule.fenced & access) != 0) return Strength::kPrevented;
      return access == PK_READ ? Strength::kStopped : Strength::kDetected;
    });
  } else if (rule.kind == PK_CONNECT) {
    add_bits(kProtocolNames, ProtocolsOf(rule), [lsm](uint32_t protocol) {
      return protocol == PK_UNIX && !lsm ? Strength::kStopped : Strength::kPrevented;
    });
  } else if (rule.kind == PK_DNS || rule.kind == PK_HTTP) {
    result.parts.emplace_back(kKindNames[rule.kind], Strength::kPrevented);
  } else if (rule.kind == PK_EXEC) {
    result.parts.emplace_back(
        "exec", lsm && !HeedsArguments(rule) ? Strength::kPrevented : Strength::kStopped);
  } else {
    result.parts.emplace_back("syscall", SyscallStrength(rule, lsm));
  }
  return result;
}

absl::StatusOr<std::vector<std::string>> ReviewStrengths(const Policy& policy) {
  constexpr size_t kMostWarnings = 10;
  std::vector<std::string> warnings;
  for (const Rule& rule : policy.rules) {
    if (rule.built_in && !rule.require) continue;
    const RuleStrength strength = StrengthOf(rule, policy.hooks);
    if (rule.require > strength.weakest()) {
      return rule.where.Error("rule ", Quoted(rule.id), " requires ",
                              NameIn(kStrengthNames, *rule.require), ", but here it is ",
                              strength.ToString());
    }
    if (rule.blocks() && !rule.require && strength.weakest() == Strength::kDetected) {
      warnings.push_back(absl::StrCat(
          rule.where.ToString(), ": rule ", Quoted(rule.id), " is ", strength.ToString(),
          ": what is only detected has happened by the time Picket acts"));
    }
  }
  WarnOfUnsetMarks(policy, warnings);
  WarnOfUnreachableSecrets(policy, warnings);
  if (warnings.size() > kMostWarnings) {
    const size_t more = warnings.size() - kMostWarnings;
    warnings.resize(kMostWarnings);
    warnings.push_back(absl::StrCat("and ", more, " more"));
  }
  return warnings;
}

}  // namespace picket
