// Follows the cluster's policy resources, and keeps the last valid ones for the next agent.
#ifndef PICKET_AGENT_CONTAINERS_KUBERNETES_POLICY_WATCH_H_
#define PICKET_AGENT_CONTAINERS_KUBERNETES_POLICY_WATCH_H_

#include <deque>
#include <functional>
#include <vector>

#include "agent/containers/kubernetes/policy_resource.h"
#include "agent/containers/kubernetes/resource_watch.h"
#include "agent/node.h"

namespace picket {

class PolicyWatch {
 public:
  // Begins with those that were kept. What `policies` has returned is valid until `on_change`.
  PolicyWatch(const Node& node, const ContainersConfig& config, const KubernetesConfig& kubernetes,
              std::function<void()> on_change);

  bool has_listed() const;
  std::vector<const NamedPolicy*> policies() const;
  // For when the sensor has other hooks.
  void Reload();

 private:
  void Load(size_t kind, bool anew = false);

  Node node_;
  std::function<void()> on_change_;
  std::vector<PolicyObjects> objects_;  // by kind
  std::deque<ResourceWatch> watches_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_KUBERNETES_POLICY_WATCH_H_
