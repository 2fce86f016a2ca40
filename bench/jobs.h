// The jobs that are timed with and without Picket.
#ifndef PICKET_BENCH_JOBS_H_
#define PICKET_BENCH_JOBS_H_

#include <string>
#include <vector>

#include "bench/stopwatch.h"

namespace picket {

std::vector<Job> Jobs();

Command InSandbox(const std::string& tier, const Command& command);
Command UnderReview(const std::string& folder, const Command& rest);
Command ThroughGateway(const std::string& job);

}  // namespace picket

#endif  // PICKET_BENCH_JOBS_H_
