// The processes of a frozen sandbox, with what each has open, for the trail.
#ifndef PICKET_CONTROL_SNAPSHOT_H_
#define PICKET_CONTROL_SNAPSHOT_H_

#include <sys/types.h>

#include <vector>

#include "absl/strings/string_view.h"
#include "base/json.h"

namespace picket {

inline constexpr size_t kMaxSnapshotBytes = 200 << 10;

// From this kernel's /proc. Past that size it has `truncated`.
Json TakeSnapshot(const std::vector<pid_t>& members, bool has_init = true);

// Keeps, of a guest's, only the fields that one has, and only if they are plain.
Json CheckSnapshot(absl::string_view text);

}  // namespace picket

#endif  // PICKET_CONTROL_SNAPSHOT_H_
