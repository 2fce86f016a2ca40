// All the policies for containers that are in force, and what they come to for each container.
#ifndef PICKET_AGENT_CONTAINERS_POLICY_SET_H_
#define PICKET_AGENT_CONTAINERS_POLICY_SET_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "agent/containers/named_policy.h"
#include "agent/containers/selection.h"
#include "agent/node.h"

namespace picket {

// The policy of one container: all those that select it, merged with the node's.
struct EffectivePolicy {
  std::string hash;  // of the policies that make it up
  Policy policy;
  std::vector<std::string> resources;  // the UIDs of those among them
  bool has_namespace_policies = false;
  std::optional<PodStep> step;
};

class PolicySet {
 public:
  enum class Authors { kAll, kOnlyCluster };

  PolicySet(const Node& node, const ContainersConfig& config);

  // Also tells the hook and the NRI plugin what they select. The policies must stay until the next
  // call.
  absl::Status Replace(std::vector<const NamedPolicy*> policies);

  // Null where no policy selects it.
  std::shared_ptr<const EffectivePolicy> EffectivePolicyOf(const PodName& pod, const Labels& labels,
                                                           Authors authors = Authors::kAll);
  // The generation of each resource among them, by its UID.
  std::map<std::string, int64_t> Generations() const;
  const Selection& selection() const { return selection_; }
  // Tells the hook which running pods are selected.
  void NoteSelectedPods(std::set<std::string> pods);

 private:
  Node node_;
  std::vector<const NamedPolicy*> policies_;
  std::map<std::string, std::shared_ptr<const EffectivePolicy>> effective_policies_;
  Selection selection_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_POLICY_SET_H_
