// Keeps trails from filling their disk.

#ifndef PICKET_AUDIT_RETENTION_H_
#define PICKET_AUDIT_RETENTION_H_

#include <absl/time/time.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "audit/state_folder.h"

namespace picket {

struct Retention {
  std::optional<int64_t> size;  // without one: 4 GiB, or a tenth of the disk if that is less
  std::optional<absl::Duration> age;
};

// Deletes finished trails, the oldest first, until the rest are within the retention. The newest
// is never deleted for its size. Returns the paths.
std::vector<std::string> PruneTrails(const StateFolder& state, const Retention& retention,
                                     const std::set<std::string>& running);

// Fails where a trail of this size must not grow. Nothing is deleted to make room for a running
// sandbox, which could otherwise erase the record of others by flooding its own.
absl::Status CheckRoom(const StateFolder& state, const Retention& retention, int64_t trail_bytes);

}  // namespace picket

#endif  // PICKET_AUDIT_RETENTION_H_
