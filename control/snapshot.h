// The processes of a frozen sandbox, with what each has open, for the trail.
#ifndef PICKET_CONTROL_SNAPSHOT_H_
#define PICKET_CONTROL_SNAPSHOT_H_

#include <sys/types.h>

#include <vector>

#include "absl/strings/string_view.h"
#include "audit/trail/sandbox_records.h"

namespace picket {

inline constexpr size_t kMaxSnapshotBytes = 200 << 10;

// Reads these processes from this kernel's /proc. Past kMaxSnapshotBytes, it is `truncated`.
SnapshotRecord TakeSnapshot(const std::vector<pid_t>& members, bool has_init = true);

// Reads one that a guest has sent as JSON. If that is malformed, it is empty and `truncated`.
SnapshotRecord ReadGuestSnapshot(absl::string_view bytes);

}  // namespace picket

#endif  // PICKET_CONTROL_SNAPSHOT_H_
