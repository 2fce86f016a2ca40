// One of the policies for containers, from a file or from a resource.
#ifndef PICKET_AGENT_CONTAINERS_NAMED_POLICY_H_
#define PICKET_AGENT_CONTAINERS_NAMED_POLICY_H_

#include <optional>
#include <string>
#include <vector>

#include "policy/model.h"

namespace picket {

// A step of a pipeline, which a pod is to run.
struct PodStep {
  std::string name;  // of its resource
  Json inputs;
  std::vector<std::string> marks;  // that it begins with
};

// What the marks of a step's own policy begin with, and its name among the others.
inline constexpr const char* kStepPolicyName = "pipeline_step";

struct NamedPolicy {
  std::string name;
  std::string hash;
  Policy policy;
  // Only a resource has the rest.
  std::string uid;
  int64_t generation = 0;
  bool of_namespace = false;
  std::optional<PodStep> step;
};

// Puts the policy on the pod tier. Fails where it cannot hold there, or selects a namespace that is
// `exempt`.
absl::Status CheckPodPolicy(Policy& policy, const std::vector<std::string>& exempt, HookSet hooks);

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_NAMED_POLICY_H_
