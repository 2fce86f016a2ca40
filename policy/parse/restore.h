// The rules and the egress of a policy, back from a trail's first record.
#ifndef PICKET_POLICY_PARSE_RESTORE_H_
#define PICKET_POLICY_PARSE_RESTORE_H_

#include "base/json.h"
#include "policy/model.h"

namespace picket {

// Rebuilds a policy from the output of Describe, of this release or an earlier one.
absl::StatusOr<Policy> RestorePolicy(const Json& described);

}  // namespace picket

#endif  // PICKET_POLICY_PARSE_RESTORE_H_
