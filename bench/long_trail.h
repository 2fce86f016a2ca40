// Times the commands that read trails, on a very long one.
#ifndef PICKET_BENCH_LONG_TRAIL_H_
#define PICKET_BENCH_LONG_TRAIL_H_

#include <string>

#include "base/json.h"
#include "base/status.h"
#include "bench/stopwatch.h"

namespace picket {

// Repeats the events of a real trail, signed by a key in `folder`, until it has so many records.
absl::Status WriteLongTrail(const std::string& real, const std::string& folder, int64_t records);

// The median speed of three runs of the command, and the most memory that any of them held.
absl::StatusOr<Json> TimeReader(const Command& command, int64_t records);

}  // namespace picket

#endif  // PICKET_BENCH_LONG_TRAIL_H_
