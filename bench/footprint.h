// What Picket's own processes hold.

#ifndef PICKET_BENCH_FOOTPRINT_H_
#define PICKET_BENCH_FOOTPRINT_H_

#include "bench/stopwatch.h"

namespace picket {

absl::StatusOr<double> ResidentMegabytes(pid_t pid);

// Of the gateway of `run`, once its workload has left its measurement.
absl::StatusOr<double> GatewayMegabytes(const Command& run);

}  // namespace picket

#endif  // PICKET_BENCH_FOOTPRINT_H_
