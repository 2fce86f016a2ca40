// Carries edits out on the host's files. No link is followed, and a file appears whole or not at
// all.
#ifndef PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_TREE_WRITER_H_
#define PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_TREE_WRITER_H_

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/status.h"
#include "sandbox-launcher/snapshots/file_version.h"

namespace picket {

using ContentOfEdit = std::function<absl::StatusOr<Fd>(const FileEdit& edit)>;

// Returns the outcome of each. One fails with Aborted where the path no longer has the stamp of
// `before`. A folder that is not empty stays.
std::vector<absl::Status> CarryOut(std::span<const FileEdit> edits, const ContentOfEdit& content);

// The same for edits that make the new folder `folder`, which appears whole or not at all.
absl::Status CarryOutAsNewFolder(const std::string& folder, std::span<const FileEdit> edits,
                                 const ContentOfEdit& content);

// Removes what an interrupted attempt at these edits has left.
void RemoveDrafts(std::span<const FileEdit> edits);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_TREE_WRITER_H_
