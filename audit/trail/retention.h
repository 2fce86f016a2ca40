// How much room trails have on their disk.
#ifndef PICKET_AUDIT_TRAIL_RETENTION_H_
#define PICKET_AUDIT_TRAIL_RETENTION_H_

#include <absl/time/time.h>

#include <cstdint>
#include <optional>

#include "audit/trail/state_folder.h"

namespace picket {

// Of trails, or of cached images.
struct Retention {
  std::optional<int64_t> size;
  std::optional<absl::Duration> age;
};

// In bytes on the disk.
struct TrailSizes {
  int64_t total = 0;   // of the runs that have finished
  int64_t budget = 0;  // of one running sandbox's ended pieces
  int64_t piece = 0;
};

TrailSizes SizesFor(const StateFolder& state, const Retention& retention);

// Fails where the disk is too full for any trail to grow.
absl::Status CheckRoom(const StateFolder& state);

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_RETENTION_H_
