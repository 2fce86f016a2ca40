// Reads files that someone else may be changing. No link is ever followed.
#ifndef PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_LIVE_FILES_H_
#define PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_LIVE_FILES_H_

#include <string>
#include <vector>

#include "base/fd.h"
#include "base/status.h"
#include "sandbox-launcher/snapshots/file_version.h"

namespace picket {

// Absent also where a link or a file is in the way, and unknown where the user cannot reach it.
FileVersion Examine(const std::string& path);

// Sorted.
absl::StatusOr<std::vector<std::string>> ListWithoutLinks(const std::string& folder);

// A file's bytes or a link's target, and nothing for any other `mode`.
absl::StatusOr<Fd> OpenContent(const std::string& path, mode_t mode);
// The same, even where its owner, who is the user, may not read it. Its mode stays as it is.
absl::StatusOr<Fd> OpenOwnContent(const std::string& path, mode_t mode);

// Gives `version`, which Examine made, its digest.
absl::Status AddDigest(const std::string& path, FileVersion& version);
// AreSame, where `live` is what Examine made of `path`. It is hashed only if that is needed.
bool IsSameAs(const std::string& path, FileVersion& live, const FileVersion& other);

void SetDigest(absl::string_view hex, FileVersion& version);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_LIVE_FILES_H_
