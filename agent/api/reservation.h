// Parts of the request that starts a trail.
#ifndef PICKET_AGENT_API_RESERVATION_H_
#define PICKET_AGENT_API_RESERVATION_H_

#include <string>
#include <vector>

#include "base/json.h"
#include "policy/model.h"

namespace picket {

// For a request to Reserve: what tells this run from any other, and what the recorder needs of each
// rule.
std::string NewRunToken();
Json DescribeActions(const std::vector<Rule>& rules);

}  // namespace picket

#endif  // PICKET_AGENT_API_RESERVATION_H_
