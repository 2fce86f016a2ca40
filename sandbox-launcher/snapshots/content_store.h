// A user's copies of files, each stored once, by its digest. Use it with that user's rights.
#ifndef PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_CONTENT_STORE_H_
#define PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_CONTENT_STORE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/fd.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/snapshots/file_version.h"

namespace picket {

class ContentStore {
 public:
  // Makes it if need be. Nothing in it is pruned while it is open.
  static absl::StatusOr<ContentStore> Open(const Caller& caller);
  static std::string PathOf(const Caller& caller);

  // Copies the content, and gives `version` its digest and size.
  absl::Status Add(const Fd& content, const std::string& name, FileVersion& version);
  // The same for what Examine made of `path`.
  absl::Status AddFile(const std::string& path, FileVersion& version);
  // Returns once all that was added would survive a power cut.
  absl::Status Sync();

  // Fails where the copy is missing or damaged.
  absl::StatusOr<Fd> Read(const FileVersion& version) const;
  std::string FileOf(const FileVersion& version) const;

  // Each is made if need be.
  absl::StatusOr<std::string> Folder(const char* name) const;
  // Whether no other process has it open. If so, none can open it until this is gone. If not, this
  // is no longer to be used.
  bool TryToLockAlone();

  const std::string& path() const { return path_; }

 private:
  absl::Status CheckRoom(int64_t size) const;

  std::string path_;
  Fd folder_;
  std::vector<std::string> unsynced_;
};

// The store's folders.
inline constexpr const char* kStoredContent = "content";
inline constexpr const char* kStoredDrafts = "drafts";
inline constexpr const char* kStoredRuns = "runs";
inline constexpr const char* kStoredScans = "scans";

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_CONTENT_STORE_H_
