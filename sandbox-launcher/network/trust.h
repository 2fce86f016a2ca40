// Decides which certificate authorities a sandbox and its gateway trust.
#ifndef PICKET_SANDBOX_LAUNCHER_NETWORK_TRUST_H_
#define PICKET_SANDBOX_LAUNCHER_NETWORK_TRUST_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "gateway/plan.h"
#include "policy/model.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// Has the sandbox's tools trust what the caller's do. Where the policy needs TLS opened, it also
// makes the sandbox's own authority, and has them trust that.
absl::Status PlanTrust(const Caller& caller, const Policy& policy, GatewayPlan& plan,
                       MountPlan& mount_plan, std::vector<EnvRequest>& variables,
                       std::vector<std::string>& warnings);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_NETWORK_TRUST_H_
