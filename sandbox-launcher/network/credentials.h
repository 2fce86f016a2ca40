// Prepares secrets: the gateway gets the values, and the workload gets placeholders.
#ifndef PICKET_SANDBOX_LAUNCHER_NETWORK_CREDENTIALS_H_
#define PICKET_SANDBOX_LAUNCHER_NETWORK_CREDENTIALS_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "gateway/plan.h"
#include "policy/model.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// Reads a file with the caller's rights.
absl::StatusOr<std::string> ReadAsCaller(const Caller& caller, const std::string& path,
                                         size_t limit);

// Reads each secret's value into `plan`, and sets its variable in `variables` to a placeholder.
absl::Status PlanSecrets(const Caller& caller, const MountPlan& mount_plan, const Policy& policy,
                         GatewayPlan& plan, std::vector<EnvRequest>& variables);

// Fails if one of `texts`, which the workload or the trail will get, holds a secret's value.
absl::Status CheckSecretsAbsent(const GatewayPlan& plan, const std::vector<std::string>& texts,
                                absl::string_view what);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_NETWORK_CREDENTIALS_H_
