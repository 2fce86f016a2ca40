// The signed log of the trails that retention has deleted.
#ifndef PICKET_AUDIT_TRAIL_DELETIONS_H_
#define PICKET_AUDIT_TRAIL_DELETIONS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "audit/trail/node_key.h"
#include "audit/trail/state_folder.h"

namespace picket {

struct Deletion {
  std::string time;
  std::string trail;  // its name as it was written
  int64_t bytes = 0;
  std::string last_hash;
  bool had_violations = false;
  std::string why;
  std::string line;  // as it is stored

  bool IsSignedBy(const PublicKey& key) const;
  // "deleted by retention at ...", safe to print.
  std::string Describe() const;
};

// Returns once the entry is on the disk. The log begins a new file at `file_bytes`, and keeps one
// before it.
absl::Status RecordDeletion(const StateFolder& state, const NodeKey& key, const Deletion& deletion,
                            int64_t file_bytes);

// Of the trails of sandboxes with that ID, the earliest first.
std::vector<Deletion> ReadDeletions(const StateFolder& state, const std::string& sandbox);

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_DELETIONS_H_
