// Policies for containers that Picket guards, but did not launch.
#ifndef PICKET_POLICY_COMPILE_POD_H_
#define PICKET_POLICY_COMPILE_POD_H_

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "policy/model.h"
#include "policy/parse/values.h"

namespace picket {

absl::StatusOr<Selector> ParseSelector(const Yaml& node, ValueReader& values);

// Puts it on the pod tier. Fails where it has something that only `run` can honour.
absl::Status AdaptToPod(Policy& policy);

// One policy under which each of these holds, whatever the others say. Each has the name that its
// marks take.
Policy MergePodPolicies(const std::vector<std::pair<std::string, const Policy*>>& parts,
                        const Policy& node);

bool RestrictsEgress(const Policy& policy);
// Whether it needs names, or must be able to cut a connection that is open.
bool NeedsGateway(const Policy& policy);

// The syscalls that a gVisor pod's trace stream has. Its runtime's configuration fixes them.
std::set<int> SyscallsTracedInPods();
// For a pod under gVisor. Fails where the trace stream cannot uphold the policy.
absl::Status AdaptToGvisorPod(Policy& policy);

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_POD_H_
