// Carries a change into the host's workspace.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_APPLY_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_APPLY_H_

#include "sandbox-launcher/review/changes.h"

namespace picket {

// A file appears whole or not at all, and no link is followed. Fails with Aborted if the host's has
// changed since it was listed. Nothing leaves the workload's layer, so it can be done again.
absl::Status ApplyChange(const Review& review, const Change& change);

// ApplyChange leaves a folder open to its owner, so that its files can follow. After them, this
// gives it the workload's mode, plus the bits `added`.
absl::Status ApplyFolderMode(const Review& review, const Change& change, mode_t added = 0);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_APPLY_H_
