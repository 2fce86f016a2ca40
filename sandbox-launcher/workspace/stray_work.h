// Finds work that was written beside the workspace, in folders that are the sandbox's own.
#ifndef PICKET_SANDBOX_LAUNCHER_WORKSPACE_STRAY_WORK_H_
#define PICKET_SANDBOX_LAUNCHER_WORKSPACE_STRAY_WORK_H_

#include <string>

#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// A line that names it, or nothing. Call it once the workload is gone and its trail is written,
// while its private folders are still there.
std::string DescribeStrayWork(const MountPlan& mount_plan, const std::string& trail);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_WORKSPACE_STRAY_WORK_H_
