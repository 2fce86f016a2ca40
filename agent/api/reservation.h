// Helps to fill in a ReserveRequest.
#ifndef PICKET_AGENT_API_RESERVATION_H_
#define PICKET_AGENT_API_RESERVATION_H_

#include <string>
#include <vector>

#include "agent/api/messages.h"
#include "policy/model.h"

namespace picket {

// A random text that tells one run from any other.
std::string NewRunToken();
std::vector<RuleSummary> SummarizeRules(const std::vector<Rule>& rules);
// Fills in what a trail's first record says of the policy, the sensor and this build.
void DescribePolicy(const Policy& policy, StartRecord& start);

}  // namespace picket

#endif  // PICKET_AGENT_API_RESERVATION_H_
