// What a path held on the host when the workload's view of it began. A change is measured against
// that, and merged from it.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_BASES_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_BASES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sandbox-launcher/review/layers.h"
#include "sandbox-launcher/snapshots/content_store.h"
#include "sandbox-launcher/snapshots/snapshot.h"

namespace picket {

class Bases {
 public:
  static absl::StatusOr<Bases> Load(const PersistentState& kept, const ChangeLayer& layer,
                                    ContentStore& store);

  // `host` is what is there now. `copied_up` says that the workload's file began as the host's.
  FileVersion Of(const std::string& path, const FileVersion& host, const FileVersion& workload,
                 bool copied_up);

  // The files that hold a repository's refs. If the host has changed one, and no snapshot has it as
  // it was, an entry for its folder `refs` is unknown.
  std::vector<FileEntry> RefFilesOf(const std::string& git_folder);

 private:
  Bases(const PersistentState& kept, ContentStore& store, std::string top)
      : kept_(&kept), store_(&store), top_(std::move(top)) {}

  int64_t StartOf(const std::string& path) const;
  bool IsAsAtStart(const std::string& path, const FileVersion& host, int64_t start_ns);
  FileVersion FromSnapshot(const std::string& path, int64_t start_ns);
  FileVersion Capture(const std::string& path, FileVersion host, bool for_merging);
  const Snapshot& start();

  const PersistentState* kept_;
  ContentStore* store_;
  std::string top_;
  bool settled_ = false;
  Snapshot noted_;
  std::optional<Snapshot> start_;
  std::map<std::string, FileVersion> folders_;
  // Past this, deleted files are compared by their stamps, so that a run ends promptly.
  int64_t bytes_to_hash_ = 256 << 20;
};

// Notes these in place of any bases that their paths had.
absl::Status ReplaceBases(const ChangeLayer& layer, std::vector<FileEntry> bases);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_BASES_H_
