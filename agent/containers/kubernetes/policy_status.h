// Writes each policy resource's status: whether it is valid, and on how many nodes it is in force.
// One process for the cluster asks the agents, so a node that is down is not counted.
#ifndef PICKET_AGENT_CONTAINERS_KUBERNETES_POLICY_STATUS_H_
#define PICKET_AGENT_CONTAINERS_KUBERNETES_POLICY_STATUS_H_

#include <string>
#include <vector>

#include "agent/api/config.h"

namespace picket {

inline constexpr const char* kPolicyStatusCommand = "--policy-status";

struct PolicyStatusOptions {
  KubernetesConfig kubernetes;
  std::string agents;  // the API server's path that lists the agents' pods, with its query begun
  std::vector<std::string> exempt;
};

[[noreturn]] void RunPolicyStatus(const PolicyStatusOptions& options);

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_KUBERNETES_POLICY_STATUS_H_
