// Carries a change into the host's workspace.
#ifndef PICKET_SANDBOX_LAUNCHER_WORKSPACE_APPLY_H_
#define PICKET_SANDBOX_LAUNCHER_WORKSPACE_APPLY_H_

#include "sandbox-launcher/workspace/changes.h"

namespace picket {

// A file appears whole or not at all, and no link is followed. Fails with Aborted if the host's has
// changed since it was listed. Nothing leaves the workload's layer, so it can be done again.
absl::Status ApplyChange(const Review& review, const Change& change);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_WORKSPACE_APPLY_H_
