// The copy-on-write view of a workspace.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_OVERLAY_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_OVERLAY_H_

#include <string>

#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// Returns a detached mount that shows `tree`, which is used up, and writes only to `changes`.
absl::StatusOr<Fd> MakeOverlay(const Fd& tree, const std::string& changes,
                               const std::string& stage);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_OVERLAY_H_
