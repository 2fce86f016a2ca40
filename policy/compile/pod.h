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

// Puts the policy on the pod tier. Fails where it has a setting that only `picket run` can honour.
absl::Status AdaptToPod(Policy& policy);

// Merges policies so that each holds, whatever the others say. Each comes with a name, which is
// prefixed to its marks.
Policy MergePodPolicies(const std::vector<std::pair<std::string, const Policy*>>& parts,
                        const Policy& node);

bool RestrictsEgress(const Policy& policy);
// Whether the policy judges host names, or must be able to cut a connection that is open.
bool NeedsGateway(const Policy& policy);

// The syscalls that a gVisor pod's trace stream has. Its runtime's configuration fixes them.
std::set<int> SyscallsTracedInPods();
// Adapts the policy to a pod under gVisor. Fails where the trace stream cannot enforce it.
// A pod without any network meets every egress.
absl::Status AdaptToGvisorPod(Policy& policy, bool is_offline = false);

}  // namespace picket

#endif  // PICKET_POLICY_COMPILE_POD_H_
