// What guarding containers costs a node.
#ifndef PICKET_BENCH_CONTAINERS_H_
#define PICKET_BENCH_CONTAINERS_H_

#include "base/json.h"
#include "base/status.h"

namespace picket {

// What binding adds to runc's start; then the memory, and a scrape, with 250 guarded.
absl::StatusOr<Json> MeasureContainers();

// Changes the policy of 250 containers, each of which breaks a rule 100 times meanwhile. Fails
// unless the trails have every one of those.
absl::StatusOr<Json> MeasurePolicyChange();

}  // namespace picket

#endif  // PICKET_BENCH_CONTAINERS_H_
