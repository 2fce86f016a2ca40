#include "agent/containers/policy_updater.h"

#include <algorithm>

#include "control/cgroup_tree.h"

namespace picket {

bool PolicyUpdater::Update(BoundContainer& bound) {
  const Container& container = bound.container();
  const auto effective = policies_.EffectivePolicyOf(container.pod, container.labels);
  if (!container.step.empty() && (!effective || !effective->step)) {
    bound.Kill(RunResult::Failure("its step's resource, or its pod's label, is gone"));
    return true;
  }
  if (!effective) return false;
  const std::string change = container.id + effective->hash;
  const bool is_refused = refused_.contains(change);
  const absl::Status updated = is_refused ? absl::OkStatus() : bound.UpdatePolicy(*effective);
  if (!is_refused && (updated.ok() || !IsPopulated(container.cgroup))) return true;
  const auto of_cluster = policies_.EffectivePolicyOf(container.pod, container.labels,
                                                      PolicySet::Authors::kOnlyCluster);
  if (refused_.insert(change).second) OnRefusal(bound, *effective, of_cluster.get(), updated);
  const bool has_clusters = of_cluster && of_cluster->hash == bound.policy_hash();
  for (const std::string& uid : effective->resources) {
    if (!has_clusters || std::ranges::count(of_cluster->resources, uid) == 0) in_force_.erase(uid);
  }
  return true;
}

// A namespace's owner must not be able to hold up a change of the cluster's policies.
void PolicyUpdater::OnRefusal(BoundContainer& bound, const EffectivePolicy& effective,
                              const EffectivePolicy* of_cluster, const absl::Status& why) {
  if (!bound.container().step.empty()) return bound.Kill(RunResult::Failure(why.message()));
  const bool falls_back = effective.has_namespace_policies && of_cluster != nullptr &&
                          bound.UpdatePolicy(*of_cluster).ok();
  if (!falls_back && of_cluster != nullptr) metrics_.CountPolicyLoad(false);
  report_(bound.container(), "PolicyRefused",
          absl::StrCat(falls_back ? "It runs without its namespace's policies: "
                                  : "It stays under its last policy: ",
                       why.message()));
}

}  // namespace picket
