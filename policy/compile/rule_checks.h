// Finds conditions that load, but cannot do what their author meant.
#ifndef PICKET_POLICY_COMPILE_RULE_CHECKS_H_
#define PICKET_POLICY_COMPILE_RULE_CHECKS_H_

#include <string>
#include <vector>

#include "policy/model.h"

namespace picket {

// Patterns that nothing will match. Released policies have them, so they are errors only to
// `check`.
std::vector<std::string> FindDeadConditions(const Policy& policy);

// Warns of exceptions that the workload can claim, and of pushes that rules on refs cannot see.
std::vector<std::string> FindLoopholes(const Policy& policy, const Anchors& anchors);

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_RULE_CHECKS_H_
