// The node's policy, as a floor under a run's own.

#ifndef PICKET_POLICY_COMPILE_FLOOR_H_
#define PICKET_POLICY_COMPILE_FLOOR_H_

#include <string>
#include <vector>

#include "policy/model.h"

namespace picket {

// Adds the node's rules and ceilings. Returns a warning for each limit that it had to lower.
std::vector<std::string> ApplyFloor(const Policy& node, Policy& policy);

// Lowers each limit to its ceiling, which `source` has set. Returns a warning for each that was set
// higher.
std::vector<std::string> LowerLimits(const Limits& ceilings, absl::string_view source,
                                     Limits& limits);

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_FLOOR_H_
