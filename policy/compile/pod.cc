#include "policy/compile/pod.h"

#include <algorithm>

#include "base/text.h"
#include "policy/compile/egress_rules.h"
#include "policy/compile/floor.h"
#include "policy/compile/strength.h"
#include "policy/describe.h"
#include "policy/parse/keys.h"
#include "policy/parse/load.h"
#include "policy/syscalls.h"

namespace picket {

namespace {

absl::StatusOr<std::vector<std::string>> ReadGlobs(const Yaml& node, const std::string& what,
                                                   ValueReader& values) {
  ASSIGN_OR_RETURN(const AnyOf any, values.ReadAnyOf(node, what));
  std::vector<std::string> globs;
  for (const Value& value : any) globs.push_back(value.text);
  return globs;
}

// Prefixes the names of marks, so that no policy can set or test another's.
void QualifyMarks(const std::string& prefix, Condition& condition) {
  if (condition.field != Field::kMarked) return;
  for (AnyOf& marks : condition.all) {
    for (Value& mark : marks) mark.text.insert(0, prefix);
  }
}

void QualifyMarks(const std::string& prefix, Expression& expression) {
  QualifyMarks(prefix, expression.condition);
  for (Expression& part : expression.parts) QualifyMarks(prefix, part);
}

void QualifyMarks(const std::string& prefix, Rule& rule) {
  for (std::string& mark : rule.marks) mark.insert(0, prefix);
  for (Condition& condition : rule.match.conditions) QualifyMarks(prefix, condition);
  for (Clause& except : rule.except) {
    for (Condition& condition : except.conditions) QualifyMarks(prefix, condition);
  }
  if (rule.when) QualifyMarks(prefix, *rule.when);
}

constexpr const char* kPacketSocketRule = "picket:packet-socket";

// Returns a rule against packet sockets. The cgroup's hooks refuse raw IP sockets, but never see
// those.
Rule PacketSocketRule() {
  return {.id = kPacketSocketRule,
          .built_in = true,
          .kind = PK_SYSCALL,
          .match = {{{Field::kName, {{{"socket"}}}}, {Field::kFlags, {{{"AF_PACKET"}}}}}},
          .action = PK_DENY,
          .severity = "high",
          .reason = "Packets could be sent round the egress rules."};
}

constexpr const char* kUnknownSyscallRule = "picket:unknown-syscall";

// Returns a rule against unknown syscalls. Seccomp refuses those in a launched sandbox, but a pod
// has no filter of Picket's.
Rule UnknownSyscallRule() {
  return {.id = kUnknownSyscallRule,
          .built_in = true,
          .kind = PK_SYSCALL,
          .match = {{{Field::kName, {{{kUnknownSyscalls}}}}}},
          .action = PK_ALERT,
          .reason = "Picket does not know what this call does, so no other rule can judge it."};
}

bool NeedsNames(const Rule& rule) {
  return rule.kind == PK_DNS ||
         (rule.kind == PK_CONNECT && (TestsField(rule, Field::kHost) || rule.when));
}

}  // namespace

absl::StatusOr<Selector> ParseSelector(const Yaml& node, ValueReader& values) {
  if (node.is_null())
    return node.where.Error("select is empty; for every container, write select: {}");
  RETURN_IF_ERROR(node.ExpectKeys("select", kSelectKeys));
  Selector selector;
  if (const Yaml* namespaces = node.Find("namespaces")) {
    ASSIGN_OR_RETURN(selector.namespaces, ReadGlobs(*namespaces, "namespaces", values));
  }
  const Yaml* labels = node.Find("labels");
  if (labels == nullptr) return selector;
  if (!labels->is_map()) return labels->where.Error("labels must be a map, as in {app: agent}");
  for (const auto& [key, given] : labels->entries) {
    ASSIGN_OR_RETURN(selector.labels[key->text], ReadGlobs(*given, "a label", values));
  }
  return selector;
}

absl::Status AdaptToPod(Policy& policy) {
  constexpr const char* kOnlyLaunched =
      " is only for sandboxes that `picket run` starts, not for a pod";
  policy.tier = TierName::kPod;
  if (policy.launcher_key)
    return policy.launcher_key->where.Error(policy.launcher_key->text, kOnlyLaunched);
  for (const EgressEntry& entry : policy.egress) {
    if (entry.peer) return entry.where.Error("egress to a sandbox", kOnlyLaunched);
    if (entry.mcp) return entry.where.Error("mcp", kOnlyLaunched);
    if (entry.restricts_http()) return entry.where.Error("egress by method or path", kOnlyLaunched);
  }
  for (const Rule& rule : policy.rules) {
    if (rule.kind == PK_HTTP || rule.kind == PK_TOOL)
      return rule.where.Error("a rule on ", kKindNames[rule.kind], kOnlyLaunched);
  }
  return absl::OkStatus();
}

Policy MergePodPolicies(const std::vector<std::pair<std::string, const Policy*>>& parts,
                        const Policy& node) {
  Policy merged{.tier = TierName::kPod};
  std::set<std::string> seen;
  for (const auto& [name, part] : parts) {
    absl::StrAppend(&merged.name, merged.name.empty() ? "" : "+", name);
    for (Rule rule : part->rules) {
      QualifyMarks(name + ".", rule);
      if (parts.size() == 1 || seen.insert(ToLine(Describe(rule))).second)
        merged.rules.push_back(std::move(rule));
    }
    merged.trail_detail = std::max(merged.trail_detail, part->trail_detail);
    if (!part->has_egress) continue;
    (std::exchange(merged.has_egress, true) ? merged.other_egress.emplace_back() : merged.egress) =
        part->egress;
  }
  ApplyFloor(
      {.trail_detail = node.trail_detail, .node_egress = node.node_egress, .rules = node.rules},
      merged);
  if (RestrictsEgress(merged)) merged.rules.push_back(PacketSocketRule());
  for (Rule& rule : merged.rules) {
    // Seccomp refuses a launched sandbox this newer call, so the baseline need not name it.
    if (!rule.built_in || rule.id != "escape-mount" || rule.kind != PK_SYSCALL) continue;
    for (Condition& condition : rule.match.conditions) {
      if (condition.field == Field::kName) condition.all[0].push_back({"open_tree_attr"});
    }
  }
  merged.rules.push_back(UnknownSyscallRule());
  return merged;
}

bool RestrictsEgress(const Policy& policy) { return policy.has_egress || policy.node_egress; }

bool NeedsGateway(const Policy& policy) {
  return RestrictsEgress(policy) || std::ranges::any_of(policy.rules, [](const Rule& rule) {
           return NeedsNames(rule) || (rule.kind == PK_CONNECT && TestsField(rule, Field::kMarked));
         });
}

std::set<int> SyscallsTracedInPods() {
  static const std::set<int> kTraced = [] {
    std::set<int> traced;
    for (const Refusal& refusal : DefaultRefusals()) {
      // Too common to trace for the sake of two requests.
      if (refusal.syscall != SyscallNumber("ioctl")) traced.insert(refusal.syscall);
    }
    for (const Rule& rule : LoadPolicy({}).value_or(Policy()).rules) {
      if (rule.kind == PK_SYSCALL) traced.merge(SyscallsOf(rule).value_or(std::set<int>()));
    }
    return traced;
  }();
  return kTraced;
}

absl::Status AdaptToGvisorPod(Policy& policy, bool is_offline) {
  policy.hooks = HookSet::kTrace;
  if (is_offline) {
    policy.has_egress = false;
    policy.egress.clear();
    policy.other_egress.clear();
    policy.node_egress.reset();
  }
  if (RestrictsEgress(policy))
    return Error("egress cannot be enforced in a gVisor pod, whose network is its own");
  // gVisor has no other ABI, and fails every call that is newer than those that Picket knows.
  std::erase_if(policy.rules, [](const Rule& rule) {
    return rule.id == kUnknownSyscallRule || rule.id == kPacketSocketRule ||
           (rule.built_in && rule.id == "foreign-abi");
  });
  std::set<int> traced = SyscallsTracedInPods();
  for (int number = kNewestSyscall + 1; number < PK_FOREIGN_CALL; ++number) traced.insert(number);
  for (const Rule& rule : policy.rules) {
    const bool untraced =
        rule.kind == PK_SYSCALL &&
        !std::ranges::includes(traced, SyscallsOf(rule).value_or(std::set<int>()));
    if (untraced || NeedsNames(rule) || TestsField(rule, Field::kWritten))
      return rule.where.Error(
          "rule ", Quoted(rule.id), " is unsupported in a gVisor pod, whose trace stream has no ",
          untraced ? "such syscall" : "names of hosts, and no word of what was written");
  }
  return CheckStrengths(policy).status();
}

}  // namespace picket
