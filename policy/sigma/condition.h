// A Sigma rule's `condition`, over its searches.
#ifndef PICKET_POLICY_SIGMA_CONDITION_H_
#define PICKET_POLICY_SIGMA_CONDITION_H_

#include <absl/status/statusor.h>

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/status.h"

namespace picket {

// Translates a Sigma condition. Each search, and the result, is a condition of a rule's `when`.
absl::StatusOr<Json> TranslateCondition(const std::string& condition,
                                        const std::map<std::string, Json>& searches);

// Joins conditions by "all" or "any", without needless nesting.
Json JoinedBy(const char* how, const std::vector<Json>& parts);

}  // namespace picket

#endif  // PICKET_POLICY_SIGMA_CONDITION_H_
