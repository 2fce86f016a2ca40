// Keeps the set of policies in step with the folder and the cluster's resources.
#ifndef PICKET_AGENT_CONTAINERS_POLICY_SOURCES_H_
#define PICKET_AGENT_CONTAINERS_POLICY_SOURCES_H_

#include <functional>
#include <memory>

#include "agent/containers/kubernetes/policy_watch.h"
#include "agent/containers/policy_folder.h"
#include "agent/containers/policy_set.h"

namespace picket {

class PolicySources {
 public:
  // Fails as PolicyFolder::Open does.
  static absl::StatusOr<std::unique_ptr<PolicySources>> Open(const Node& node,
                                                             const ContainersConfig& config,
                                                             std::function<void()> on_change);

  PolicySet& set() { return set_; }
  bool has_listed() const { return !resources_ || resources_->has_listed(); }
  // For when the sensor has other hooks.
  void Reload();

 private:
  PolicySources(const Node& node, const ContainersConfig& config, std::function<void()> on_change)
      : metrics_(node.metrics), set_(node, config), on_change_(std::move(on_change)) {}

  absl::Status Gather();
  void OnChange();

  Metrics& metrics_;
  PolicySet set_;
  std::function<void()> on_change_;
  std::unique_ptr<PolicyFolder> folder_;
  std::unique_ptr<PolicyWatch> resources_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_POLICY_SOURCES_H_
