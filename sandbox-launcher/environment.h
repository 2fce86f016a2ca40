// The workload's environment variables.
#ifndef PICKET_SANDBOX_LAUNCHER_ENVIRONMENT_H_
#define PICKET_SANDBOX_LAUNCHER_ENVIRONMENT_H_

#include <string>
#include <vector>

#include "policy/model.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// As NAME=VALUE, like `of_image`.
std::vector<std::string> WorkloadEnvironment(const Caller& caller, const MountPlan& mount_plan,
                                             const std::vector<std::string>& of_image,
                                             const std::vector<EnvRequest>& requests);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_ENVIRONMENT_H_
