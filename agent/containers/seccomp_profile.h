// A container's seccomp profile, as the OCI specification has it. Null is unconfined.
#ifndef PICKET_AGENT_CONTAINERS_SECCOMP_PROFILE_H_
#define PICKET_AGENT_CONTAINERS_SECCOMP_PROFILE_H_

#include <optional>
#include <set>
#include <string>

#include "base/json.h"
#include "policy/model.h"

namespace picket {

// Returns the profile with the calls of the policy's blocking rules refused, as far as a profile
// can say that. Nothing that it refuses becomes allowed. Without a change, returns nothing.
std::optional<Json> AddRefusals(const Json& profile, const Policy& policy);

// Those calls, and flags of calls, of the policy's blocking rules that the profile refuses.
std::set<std::string> RefusedBy(const Json& profile, const Policy& policy);

// Sets `fenced` on each rule all of whose calls are among those.
void MarkRefusedRules(const std::set<std::string>& refused, Policy& policy);

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_SECCOMP_PROFILE_H_
