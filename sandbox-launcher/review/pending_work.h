// All that a sandbox has waiting for the user: changes to files, and to refs. Use it with the
// user's rights.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_PENDING_WORK_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_PENDING_WORK_H_

#include <algorithm>
#include <string>
#include <vector>

#include "sandbox-launcher/review/ref_changes.h"

namespace picket {

// One change, or all those of a unit.
struct ChangeGroup {
  Change::Unit unit() const { return changes[0]->unit; }
  bool conflicts() const { return std::ranges::any_of(changes, &Change::conflicts); }

  std::string path;
  std::vector<const Change*> changes;
};

struct PendingWork {
  // Fails with NotFound where nothing is pending.
  static absl::StatusOr<PendingWork> Load(const Caller& caller, const PersistentState& kept,
                                          ContentStore& store);

  std::vector<ChangeGroup> Groups() const;
  // Of the files and the refs.
  std::vector<std::string> Paths() const;

  std::vector<ChangeLayer> layers;
  std::vector<Change> changes;
  std::vector<RepositoryChanges> repositories;
};

struct PendingCount {
  size_t total() const { return reviewed + held; }

  size_t reviewed = 0;
  size_t held = 0;
};

// Drops what no longer differs from the host, and notes the bases of the rest. Once `applied`, a
// change of a ref that leaves nothing to do is dropped too. `kept` must be locked, and its parts
// that have nothing left are for the caller to remove.
absl::StatusOr<PendingCount> Settle(const Caller& caller, PersistentState& kept,
                                    ContentStore& store, bool applied = false);
std::vector<std::string> EmptyParts(const PendingCount& count);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_PENDING_WORK_H_
