// Makes a loaded policy ready for one sandbox. `run`, `check`, `replay` and pods all do it here.
#ifndef PICKET_POLICY_COMPILE_PREPARE_H_
#define PICKET_POLICY_COMPILE_PREPARE_H_

#include <functional>
#include <string>
#include <vector>

#include "policy/compile/compile.h"
#include "policy/model.h"

namespace picket {

struct PolicyTarget {
  HookSet hooks = HookSet::kTracepoints;  // the host's
  Anchors anchors;
  const Policy* node = nullptr;  // the node's policy, where it has yet to be applied
  // Fits the policy to its tier, and fails where that cannot honour it.
  std::function<absl::Status(Policy&)> adapt;
  // Gives the folder that holds the sandbox's system files. Without it, they are the host's.
  std::function<absl::StatusOr<std::string>()> find_root;
};

// Applies the node's policy, fits the result to the tier, and extends its patterns by links.
// Returns warnings for the user.
absl::StatusOr<std::vector<std::string>> PreparePolicy(const PolicyTarget& target, Policy& policy);

// Compiles `for_sensor`, which has the positions of RulesInForce, and checks the policy's other
// rules. The marks are those of the whole policy.
absl::StatusOr<Tables> CompileForSensor(const Policy& policy, const std::vector<Rule>& for_sensor,
                                        const Anchors& anchors);

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_PREPARE_H_
