#include "agent/containers/policy_set.h"

#include <spdlog/spdlog.h>

#include "absl/strings/str_join.h"
#include "agent/api/reservation.h"
#include "policy/compile/egress_rules.h"
#include "policy/compile/pod.h"

namespace picket {

PolicySet::PolicySet(const Node& node, const ContainersConfig& config)
    : node_(node),
      selection_{.exempt = config.exempt,
                 .selected_pods = Selection::Read(node.state)
                                      .value_or(std::nullopt)
                                      .value_or(Selection())
                                      .selected_pods,
                 .wait = config.wait} {}

absl::Status PolicySet::Replace(std::vector<const NamedPolicy*> policies) {
  policies_ = std::move(policies);
  effective_policies_.clear();
  selection_.selectors.clear();
  for (const NamedPolicy* entry : policies_) {
    selection_.selectors.push_back(entry->policy.select.value_or(Selector()));
    // A container may break a rule before the first scrape that follows its start.
    if (!entry->step)
      node_.metrics.ExpectViolations(
          SummarizeRules(RulesInForce(MergePodPolicies({{entry->name, &entry->policy}}, {}))));
  }
  return selection_.Write(node_.state);
}

std::shared_ptr<const EffectivePolicy> PolicySet::EffectivePolicyOf(const PodName& pod,
                                                                    const Labels& labels,
                                                                    Authors authors) {
  std::vector<std::pair<std::string, const Policy*>> parts;
  EffectivePolicy merged;
  std::string hashes;
  for (size_t i = 0; i < policies_.size(); ++i) {
    const NamedPolicy& entry = *policies_[i];
    if (!selection_.selectors[i].Selects(pod.space, labels) ||
        (entry.of_namespace && authors != Authors::kAll))
      continue;
    parts.emplace_back(entry.name, &entry.policy);
    hashes += entry.hash;
    if (!entry.uid.empty()) merged.resources.push_back(entry.uid);
    merged.has_namespace_policies |= entry.of_namespace;
    if (entry.step) merged.step = entry.step;
  }
  if (parts.empty() || selection_.Exempts(pod)) return nullptr;
  std::shared_ptr<const EffectivePolicy>& effective =
      effective_policies_[hashes + absl::StrJoin(merged.resources, "")];
  if (effective) return effective;
  merged.hash = Sha256(hashes);
  merged.policy = MergePodPolicies(parts, node_.config.policy);
  return effective = std::make_shared<EffectivePolicy>(std::move(merged));
}

std::map<std::string, int64_t> PolicySet::Generations() const {
  std::map<std::string, int64_t> generations;
  for (const NamedPolicy* entry : policies_) {
    if (!entry->uid.empty() && !entry->step) generations[entry->uid] = entry->generation;
  }
  return generations;
}

void PolicySet::NoteSelectedPods(std::set<std::string> pods) {
  if (pods == selection_.selected_pods) return;
  selection_.selected_pods = std::move(pods);
  if (const absl::Status written = selection_.Write(node_.state); !written.ok())
    spdlog::error("{}", std::string(written.message()));
}

}  // namespace picket
