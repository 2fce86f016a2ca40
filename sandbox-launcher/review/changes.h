// How a workload's view differs from the host's workspace. The cost goes by what was changed.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_CHANGES_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_CHANGES_H_

#include <sys/stat.h>

#include <string>
#include <vector>

#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

struct Change {
  std::string path;     // relative to the workspace
  mode_t old_mode = 0;  // the host's; 0 where it has nothing, like the next
  mode_t new_mode = 0;
  int64_t host_changed_ns = 0;
  bool conflicts = false;  // the host's has changed since the workload's view of it began

  // "added", "modified" or "deleted".
  const char* Kind() const;
};

// The two trees. Either may be changing, and no link in them is followed.
class Review {
 public:
  // Fails with NotFound where nothing is pending.
  static absl::StatusOr<Review> Of(const PersistentState& kept);

  // A folder comes before what is added in it, and after what is deleted from it.
  absl::StatusOr<std::vector<Change>> List() const { return Scan(false); }
  // Also drops from the workload's layer what no longer differs. No sandbox may be using it.
  absl::StatusOr<std::vector<Change>> Prune() const { return Scan(true); }

  // A link's target or a file's bytes, as a descriptor. Empty where that side has neither.
  absl::StatusOr<Fd> Content(const Change& change, bool of_workload) const;

  const Fd& host() const { return host_; }
  const Fd& upper() const { return upper_; }

 private:
  explicit Review(const PersistentState& kept) : kept_(kept) {}
  absl::StatusOr<std::vector<Change>> Scan(bool prune) const;

  const PersistentState& kept_;
  Fd host_;
  Fd upper_;
};

int64_t ChangeTimeOf(const struct stat& info);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_CHANGES_H_
