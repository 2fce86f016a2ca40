// A link hides a read from gVisor's trace. So a mark that picket:trifecta heeds is set from the
// start if a file whose reading would set it is mounted.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_GVISOR_MOUNTED_MARKS_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_GVISOR_MOUNTED_MARKS_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "control/gvisor/trace_event_source.h"
#include "policy/model.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

absl::StatusOr<std::vector<MountedMark>> FindMountedMarks(const Policy& policy,
                                                          const MountPlan& mount_plan);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_GVISOR_MOUNTED_MARKS_H_
