// The versions of many paths, and their file format.
#ifndef PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_SNAPSHOT_H_
#define PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_SNAPSHOT_H_

#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "sandbox-launcher/snapshots/file_version.h"

namespace picket {

// In this order, all that is below a folder follows it directly.
bool PathLess(absl::string_view one, absl::string_view other);
void SortByPath(std::span<FileEntry> entries);

absl::Status SaveEntries(const std::string& file, std::span<const FileEntry> entries);
absl::StatusOr<std::vector<FileEntry>> LoadEntries(const std::string& file);

// The ending of every such file. Content that none of them names is pruned.
inline constexpr const char* kEntriesSuffix = ".tree";

class Snapshot {
 public:
  Snapshot() = default;
  // Of several entries for a path, the last counts.
  explicit Snapshot(std::vector<FileEntry> entries);
  // Empty where there is no such file.
  static absl::StatusOr<Snapshot> Load(const std::string& file);
  absl::Status Save(const std::string& file) const { return SaveEntries(file, entries_); }

  const FileVersion* Find(absl::string_view path) const;
  // For a snapshot of whole trees: tells what was absent from what was not looked at.
  FileVersion Lookup(const std::string& path) const;
  // With the folder's own entry.
  std::span<const FileEntry> Within(absl::string_view folder) const;
  const std::vector<FileEntry>& entries() const { return entries_; }

 private:
  std::vector<FileEntry> entries_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_SNAPSHOT_H_
