// Checks many known paths for changes, as fast as the kernel allows.
#ifndef PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_STAT_CACHE_H_
#define PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_STAT_CACHE_H_

#include <span>
#include <vector>

#include "sandbox-launcher/snapshots/file_version.h"

namespace picket {

// Like Examine for each, on several threads. `entries` are a whole tree, in the order of PathLess.
std::vector<FileVersion> ExamineAll(std::span<const FileEntry> entries);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_STAT_CACHE_H_
