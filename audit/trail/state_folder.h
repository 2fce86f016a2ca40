// Where Picket keeps its state, and how trails are found in it.
#ifndef PICKET_AUDIT_TRAIL_STATE_FOLDER_H_
#define PICKET_AUDIT_TRAIL_STATE_FOLDER_H_

#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/status.h"

namespace picket {

class StateFolder {
 public:
  // PICKET_STATE_DIR, or /var/lib/picket.
  static StateFolder FromEnvironment();
  explicit StateFolder(std::string path) : path_(std::move(path)) {}

  // Makes what is missing. Fails if anyone but root could write there.
  absl::Status Prepare() const;

  const std::string& path() const { return path_; }
  std::string trails() const { return path_ + "/trails"; }
  std::string running() const { return path_ + "/running"; }
  std::string stage() const { return path_ + "/stage"; }
  std::string images() const { return path_ + "/images"; }
  std::string machines() const { return path_ + "/machines"; }
  std::string kept() const { return path_ + "/kept"; }
  std::string private_key() const { return path_ + "/node.key"; }
  std::string public_key() const { return path_ + "/node.pub"; }
  std::string earlier_keys() const { return path_ + "/keys"; }

  // Names sort by start time.
  std::string NewTrailPath(const std::string& sandbox, absl::Time start) const;

  // The trails that the current user may read, the oldest first.
  std::vector<std::string> ReadableTrails() const;

  // `name` is a file, a folder of trails, a sandbox's ID (the pieces of its newest run), or "last".
  // The error for a deleted trail says what became of it.
  absl::StatusOr<std::vector<std::string>> FindTrails(const std::string& name) const;

 private:
  std::string path_;
};

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_STATE_FOLDER_H_
