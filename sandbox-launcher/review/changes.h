// How a workload's view differs from the host. The cost goes by what was changed.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_CHANGES_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_CHANGES_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sandbox-launcher/review/file_difference.h"
#include "sandbox-launcher/review/layers.h"
#include "sandbox-launcher/snapshots/content_store.h"

namespace picket {

struct Change {
  // A folder whose changes are taken together or not at all.
  enum class Unit { kNone, kIgnoredFolder, kRepository };

  // What the host's would become.
  FileVersion Result() const;
  absl::StatusOr<Fd> ResultContent() const;
  // It refers to this change, which must not move.
  FileDifference Difference() const;

  std::string path;    // on the host
  std::string source;  // in the layer
  size_t layer = 0;
  bool held = false;  // that layer is
  FileVersion host;
  FileVersion workload;
  // The host's has changed too, since the workload's view of it began.
  bool conflicts = false;
  std::optional<std::string> merged;
  mode_t merged_mode = 0;

  Unit unit = Unit::kNone;
  std::string unit_path;
  // It is as the workload committed it. It then goes with the change to that ref's path, or without
  // one stays on a branch.
  bool is_committed = false;
  std::string ref;
};

// A repository of the host's whose refs, objects or index the workload has touched.
struct ChangedRepository {
  std::string git_folder;
  std::string upper;
  bool is_replaced = false;  // the layer shows none of the host's files there
  std::vector<FileEntry> base_refs;
};

struct LayerChanges {
  // A folder comes before what is added in it, and after what is deleted from it. They leave out
  // git's own data in `repositories`.
  std::vector<Change> changes;
  std::vector<ChangedRepository> repositories;
};

struct PruneOptions {
  // The repositories whose data is dropped too.
  std::set<std::string> git_folders;
};

// Either tree may be changing, and no link in them is followed. With `prune`, it also drops from
// the layer what no longer differs and notes the bases of the rest. No sandbox may be using it
// then.
absl::StatusOr<LayerChanges> FindChanges(const Caller& caller, const PersistentState& kept,
                                         const ChangeLayer& layer, ContentStore& store,
                                         const PruneOptions* prune = nullptr);

// Whether this folder of a layer hides all of the host's at that place.
bool IsOpaque(const std::string& folder);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_CHANGES_H_
