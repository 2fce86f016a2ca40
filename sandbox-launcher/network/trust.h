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

// Where the policy needs TLS intercepted, makes the sandbox's certificate authority and has the
// sandbox's tools trust it.
absl::Status PlanTrust(const Caller& caller, const Policy& policy, GatewayPlan& plan,
                       MountPlan& mount_plan, std::vector<EnvRequest>& variables);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_NETWORK_TRUST_H_
