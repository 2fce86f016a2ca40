// Brings running containers under the policies that select them now, and keeps account of those
// that cannot take them.
#ifndef PICKET_AGENT_CONTAINERS_POLICY_UPDATER_H_
#define PICKET_AGENT_CONTAINERS_POLICY_UPDATER_H_

#include <functional>
#include <map>
#include <set>
#include <string>

#include "agent/containers/bound_container.h"
#include "agent/containers/policy_set.h"

namespace picket {

class PolicyUpdater {
 public:
  using Report =
      std::function<void(const Container&, const std::string& reason, const std::string& message)>;

  PolicyUpdater(PolicySet& policies, Metrics& metrics, Report report)
      : policies_(policies), metrics_(metrics), report_(std::move(report)) {}

  // Has the changes that were refused tried again.
  void OnNewPolicies() { refused_.clear(); }
  // Call it before a round of Update for every container.
  void BeginRound() { in_force_ = policies_.Generations(); }
  // Returns whether a policy still selects it.
  bool Update(BoundContainer& bound);
  // The generation of each resource that all its containers are under, by its UID.
  const std::map<std::string, int64_t>& in_force() const { return in_force_; }

 private:
  void OnRefusal(BoundContainer& bound, const EffectivePolicy& effective,
                 const EffectivePolicy* of_cluster, const absl::Status& why);

  PolicySet& policies_;
  Metrics& metrics_;
  Report report_;
  std::set<std::string> refused_;  // each a container's ID and a policy's hash
  std::map<std::string, int64_t> in_force_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_POLICY_UPDATER_H_
