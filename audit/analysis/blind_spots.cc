#include "audit/analysis/blind_spots.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "audit/analysis/user_rule_evaluator.h"
#include "base/text.h"
#include "policy/compile/egress_rules.h"
#include "policy/compile/model_hosts.h"
#include "policy/compile/rule_needs.h"
#include "policy/compile/strength.h"
#include "policy/describe.h"
#include "policy/syscalls.h"

namespace picket {

namespace {

void AddTestedMarks(const Condition& condition, const Rule& rule, std::set<std::string>& marks) {
  for (const AnyOf& values :
       condition.field == Field::kMarked ? condition.all : std::vector<AnyOf>()) {
    for (const Value& value : values) marks.insert(MarkNameOf(rule, value.text));
  }
}

void AddTestedMarks(const Expression& expression, const Rule& rule, std::set<std::string>& marks) {
  AddTestedMarks(expression.condition, rule, marks);
  for (const Expression& part : expression.parts) AddTestedMarks(part, rule, marks);
}

// A destination whose requests `policy` would judge, and the run did not see.
std::string UnopenedDestination(const Policy& policy, const Evidence& evidence) {
  const auto inspector = [](const Policy& of) {
    return Evaluator::Create(Compile(InspectionRules(of)).value_or(Compile({}).value()), {})
        .value();
  };
  const auto wanted = inspector(policy);
  const auto opened = inspector(evidence.recorded);
  for (const auto& [host, port] : evidence.destinations) {
    const Event request{.kind = PK_HTTP, .host = host, .port = port};
    if (port != 80 && wanted->Judge(request).verdict != PK_RECORD &&
        opened->Judge(request).verdict == PK_RECORD)
      return absl::StrCat("the requests to ", Printable(JoinHostAndPort(host, port)),
                          " were not all seen");
  }
  return "";
}

std::string UnrecordedSyscall(const Rule& rule, const Policy& recorded) {
  std::set<int> needed = SyscallsOf(rule).value_or(std::set<int>());
  // Seccomp refuses a launched sandbox these newer calls, so there was none to record.
  if (recorded.tier != TierName::kPod)
    std::erase_if(needed, [](int number) { return number > kNewestSyscall; });
  for (const Rule& other : recorded.rules) {
    for (const int named :
         other.kind == PK_SYSCALL ? SyscallsOf(other).value_or(std::set<int>()) : std::set<int>())
      needed.erase(named);
  }
  return needed.empty() ? ""
                        : absl::StrCat("no rule of the run named the syscall ",
                                       SyscallName(*needed.begin()), ", so it was not recorded");
}

std::string UnseenToolCalls(const Rule& rule, const Policy& policy, const Evidence& evidence) {
  if (evidence.recorded.model_detail == ModelDetail::kNone)
    return "the run recorded only the tool calls that matched a rule; set trail: {model: calls}";
  if (evidence.of_cut_inputs.contains(rule.id))
    return "the input of a call that it could match was cut; set trail: {model: full}";
  const std::vector<WatchedHost> wanted = WatchedHosts(policy);
  const std::vector<WatchedHost> watched = WatchedHosts(evidence.recorded);
  for (const auto& [host, port] : evidence.destinations) {
    if (RoleOf(wanted, host, port) > RoleOf(watched, host, port))
      return absl::StrCat("the calls of ", Printable(JoinHostAndPort(host, port)),
                          " were not read");
  }
  return "";
}

std::string UnrecordedField(const Rule& rule, const Evidence& evidence) {
  const auto uses_requests = [](const Rule& each) {
    return UsesField(each, TextField::kRequestedPath);
  };
  if (evidence.lacks_kernel_detail && NeedsKernelDetail(rule))
    return "the run's tier or release did not record what it needs";
  if (evidence.lacks_digest && UsesField(rule, TextField::kSha256))
    return "a program has no digest";
  if (evidence.lacks_refs && UsesField(rule, Field::kRef))
    return "the refs of a push were not recorded";
  if (uses_requests(rule) && std::ranges::none_of(evidence.recorded.rules, uses_requests))
    return "no rule of the run had requested_path, so that was not recorded";
  return evidence.folds && rule.kind != PK_EXEC && UsesField(rule, TextField::kOlderThan)
             ? "repeats were folded, and some may have come late enough"
             : "";
}

std::string BlindSpotOf(const Rule& rule, const Policy& policy, const Evidence& evidence) {
  const bool folds = evidence.folds &&
                     (rule.kind == PK_FILE || rule.kind == PK_CONNECT || rule.kind == PK_SYSCALL);
  const auto is_new = [&evidence](const std::string& mark) {
    return evidence.new_marks.contains(mark);
  };
  if (folds && std::ranges::any_of(MarksTestedBy(rule), is_new))
    return "repeats were folded, and some may have come after its mark was set";
  if (std::ranges::any_of(evidence.recorded.rules,
                          [&rule](const Rule& other) { return IsSameRule(rule, other); }))
    return "";
  if (rule.kind == PK_TOOL) return UnseenToolCalls(rule, policy, evidence);
  if (std::string unrecorded = UnrecordedField(rule, evidence); !unrecorded.empty())
    return unrecorded;
  if (rule.kind == PK_SYSCALL) {
    if (std::string unrecorded = UnrecordedSyscall(rule, evidence.recorded); !unrecorded.empty())
      return unrecorded;
  }
  if (folds && evidence.counted.contains(rule.id))
    return "repeats that its rate might count were folded";
  if (folds && evidence.reads.of_repeats().contains(rule.id))
    return "the trail is lean, and it could tell a folded read from the first of its program";
  if (evidence.reads.of_missing().contains(rule.id))
    return "the trail is lean, and it could match a look-up of a file that did not exist";
  if (rule.kind == PK_HTTP) return UnopenedDestination({.rules = {rule}}, evidence);
  if (evidence.start.sensor != NameIn(kSensorNames, HookSet::kTrace)) return "";
  if (const RuleStrength strength = StrengthOf(rule, {.hooks = HookSet::kTrace});
      strength.weakest() == Strength::kUnsupported)
    return "under gVisor it is " + strength.ToString();
  return rule.kind == PK_FILE
             ? "gVisor gives paths as they were typed, so a link could have hidden one"
             : "";
}

}  // namespace

bool IsSameRule(const Rule& one, const Rule& other) {
  const auto matching_part = [](const Rule& rule) {
    Json described = Describe(rule);
    for (const char* key : {"action", "mode", "severity", "reason", "title", "author", "tags",
                            "require", "user_space"})
      described.erase(key);
    return described;
  };
  return one.id == other.id && matching_part(one) == matching_part(other);
}

std::set<std::string> MarksTestedBy(const Rule& rule) {
  std::set<std::string> marks;
  for (const Condition& condition : rule.match.conditions) AddTestedMarks(condition, rule, marks);
  for (const Clause& except : rule.except) {
    for (const Condition& condition : except.conditions) AddTestedMarks(condition, rule, marks);
  }
  if (rule.when) AddTestedMarks(*rule.when, rule, marks);
  return marks;
}

std::map<std::string, std::string> FindBlindSpots(const Policy& policy, const Evidence& evidence) {
  std::map<std::string, std::string> unknown;
  if (evidence.has_gap) unknown["*"] = "the trail has a gap";
  if (!evidence.ended) unknown["*"] = "the trail has no end";
  if (std::string unopened = UnopenedDestination({.egress = policy.egress}, evidence);
      !unopened.empty())
    unknown[kEgressRule] = unopened;
  for (const Rule& rule : policy.rules) {
    if (std::string reason = BlindSpotOf(rule, policy, evidence); !reason.empty())
      unknown[rule.id] = reason;
  }
  // A doubt about a mark passes to the rules that test it.
  for (size_t before = 0; std::exchange(before, unknown.size()) != unknown.size();) {
    std::set<std::string> doubtful;
    for (const Rule& rule : policy.rules) {
      for (const std::string& mark :
           unknown.contains(rule.id) ? rule.marks : std::vector<std::string>())
        doubtful.insert(MarkNameOf(rule, mark));
    }
    for (const Rule& rule : doubtful.empty() ? std::vector<Rule>() : policy.rules) {
      for (const std::string& mark : MarksTestedBy(rule)) {
        if (doubtful.contains(mark))
          unknown.emplace(rule.id,
                          absl::StrCat("it heeds the mark ", mark, ", which an unknown rule sets"));
      }
    }
  }
  return unknown;
}

}  // namespace picket
