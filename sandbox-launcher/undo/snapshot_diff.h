// How the trees of a direct run differ from the snapshot of its start.
#ifndef PICKET_SANDBOX_LAUNCHER_UNDO_SNAPSHOT_DIFF_H_
#define PICKET_SANDBOX_LAUNCHER_UNDO_SNAPSHOT_DIFF_H_

#include <vector>

#include "sandbox-launcher/undo/history.h"

namespace picket {

// In the order of PathLess, and one for each path. Some change nothing: those of what was left out,
// and those that are needed to read a changed repository as it was.
absl::StatusOr<std::vector<FileEdit>> CompareWithStart(const Caller& caller, ContentStore& store,
                                                       const RunHistory& history,
                                                       const Action& run);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_UNDO_SNAPSHOT_DIFF_H_
