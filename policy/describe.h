// A resolved policy as JSON, in the keys of the policy language.
#ifndef PICKET_POLICY_DESCRIBE_H_
#define PICKET_POLICY_DESCRIBE_H_

#include "base/json.h"
#include "policy/model.h"

namespace picket {

// Returns the policy with its lists expanded and its files merged. Of `env`, only the names are
// kept.
Json Describe(const Policy& policy);
Json Describe(const Rule& rule);

// Each rule's strength for each access, by rule ID.
Json DescribeStrengths(const Policy& policy);

}  // namespace picket

#endif  // PICKET_POLICY_DESCRIBE_H_
