// Tells the user's changes during a run from the workload's, by the run's trail. Where that cannot
// tell, any change may be the workload's.
#ifndef PICKET_SANDBOX_LAUNCHER_WORKSPACE_TRAIL_WRITES_H_
#define PICKET_SANDBOX_LAUNCHER_WORKSPACE_TRAIL_WRITES_H_

#include <absl/container/flat_hash_set.h>

#include <string>

namespace picket {

class TrailWrites {
 public:
  explicit TrailWrites(const std::string& trail);

  bool MayHaveChanged(const std::string& path) const;
  // Also where it may have gone through a link that it has since removed. Then only a name is
  // known.
  bool MayHaveChangedByStealth(const std::string& path, const std::string& root) const;

  bool is_complete() const { return complete_; }

 private:
  void Add(absl::string_view path, bool moves, bool resolved);

  bool complete_ = true;
  absl::flat_hash_set<std::string> paths_;
  absl::flat_hash_set<std::string> moved_;
  absl::flat_hash_set<std::string> names_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_WORKSPACE_TRAIL_WRITES_H_
