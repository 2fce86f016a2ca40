// Takes over the sandboxes and containers of an earlier agent, which has died or has made way.
#ifndef PICKET_AGENT_RECOVERY_H_
#define PICKET_AGENT_RECOVERY_H_

#include <vector>

#include "agent/containers/container_manager.h"
#include "agent/sandbox_manager.h"

namespace picket {

class RestartRecovery {
 public:
  RestartRecovery(SandboxManager& sandboxes, ContainerManager& containers)
      : sandboxes_(sandboxes), containers_(containers) {}

  // Gives each entry to its manager, and starts the containers' manager. What cannot be recorded
  // any more is killed.
  absl::Status Run(const Node& node, const std::vector<RegistryEntry>& registry);
  // Whether the sensor still has a binding that no entry claimed.
  bool has_unclaimed() const { return !unclaimed_.empty(); }

 private:
  void SweepUnrecorded(const Node& node, const RegistryEntry& entry);

  SandboxManager& sandboxes_;
  ContainerManager& containers_;
  // They refuse everything until their supervisors have ended them.
  InheritedBindings unclaimed_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECOVERY_H_
