// The message for a command that did not start.
#ifndef PICKET_SANDBOX_LAUNCHER_EXEC_FAILURE_H_
#define PICKET_SANDBOX_LAUNCHER_EXEC_FAILURE_H_

#include <string>

#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// Why `command` could not be started, and what to do about it.
std::string ExplainExecFailure(const Caller& caller, const MountPlan& mount_plan,
                               const std::string& command, int error);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_EXEC_FAILURE_H_
