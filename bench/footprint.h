// What Picket's own processes hold.

#ifndef PICKET_BENCH_FOOTPRINT_H_
#define PICKET_BENCH_FOOTPRINT_H_

#include "bench/stopwatch.h"

namespace picket {

absl::StatusOr<double> ResidentMegabytes(pid_t pid);

// Each workload of Churn adds a byte to this file, then waits for a shared lock on it.
inline constexpr const char* kGateFile = "gate";

// Runs the command so many times, so many at once, and returns the agent's resident megabytes,
// descriptors and entries in the sensor's maps: before, with the first batch running, and after.
absl::StatusOr<Json> Churn(pid_t agent, const Command& run, int times, int at_once);

// Of the gateway of `run`, once its workload has left its measurement.
absl::StatusOr<double> GatewayMegabytes(const Command& run);

// How often their threads have gone to sleep so far.
int64_t CountWakes(const std::vector<pid_t>& processes);

// Its memory, and how often it wakes in ten seconds.
absl::StatusOr<Json> MeasureIdleAgent();
// Of the sensor's maps, as the kernel accounts for them.
double MapMegabytes();

}  // namespace picket

#endif  // PICKET_BENCH_FOOTPRINT_H_
