#include "policy/compile/prepare.h"

#include <algorithm>

#include "policy/compile/egress_rules.h"
#include "policy/compile/floor.h"
#include "policy/compile/links.h"
#include "policy/evaluate/user_rules.h"

namespace picket {

absl::StatusOr<std::vector<std::string>> PreparePolicy(const PolicyTarget& target, Policy& policy) {
  std::vector<std::string> warnings;
  if (target.node != nullptr) warnings = ApplyFloor(*target.node, policy);
  policy.hooks = target.hooks;
  RETURN_IF_ERROR(target.adapt(policy));
  // The files of a pod under gVisor are out of the host's reach.
  if (policy.tier == TierName::kPod && policy.hooks == HookSet::kTrace) return warnings;
  ASSIGN_OR_RETURN(const std::string root, target.find_root ? target.find_root() : std::string());
  RETURN_IF_ERROR(ResolveLinks(policy, target.anchors, root));
  return warnings;
}

absl::StatusOr<Tables> CompileForSensor(const Policy& policy, const std::vector<Rule>& for_sensor,
                                        const Anchors& anchors) {
  ASSIGN_OR_RETURN(Tables tables, Compile(for_sensor));
  // The tables for a runtime lack the workload's rules, and so their marks.
  if (std::ranges::any_of(policy.rules, &Rule::of_runtime)) {
    ASSIGN_OR_RETURN(Tables all, Compile(RulesInForce(policy)));
    tables.marks = std::move(all.marks);
  }
  RETURN_IF_ERROR(UserRules::Create(policy.rules, anchors).status());
  return tables;
}

}  // namespace picket
