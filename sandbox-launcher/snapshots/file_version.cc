#include "sandbox-launcher/snapshots/file_version.h"

#include <absl/time/time.h>
#include <sys/stat.h>

#include <vector>

namespace picket {

FileVersion FileVersion::Of(const struct stat& info) {
  const auto nanoseconds = [](const timespec& time) {
    return absl::ToUnixNanos(absl::TimeFromTimespec(time));
  };
  return {
      .mode = info.st_mode,
      .stamp = {info.st_ino, info.st_size, nanoseconds(info.st_mtim), nanoseconds(info.st_ctim)}};
}

bool HaveSameContent(const FileVersion& one, const FileVersion& other) {
  if (one.is_unknown() || other.is_unknown() || ((one.mode ^ other.mode) & S_IFMT) != 0)
    return false;
  if (!one.has_content()) return true;
  if (one.is_hashed() && other.is_hashed()) return one.digest == other.digest;
  return one.stamp == other.stamp && !(one.racy != 0 && one.is_hashed()) &&
         !(other.racy != 0 && other.is_hashed());
}

bool AreSame(const FileVersion& one, const FileVersion& other) {
  return ((one.mode ^ other.mode) & kComparedMode) == 0 && HaveSameContent(one, other);
}

void AddEdit(const FileEdit& edit, std::vector<FileEdit>& edits) {
  if (edit.before.exists() && edit.after.exists() &&
      edit.before.is_folder() != edit.after.is_folder()) {
    edits.push_back({edit.path, edit.before, {}});
    edits.push_back({edit.path, {}, edit.after});
  } else {
    edits.push_back(edit);
  }
}

}  // namespace picket
