// What guarding containers costs a node.
#ifndef PICKET_BENCH_CONTAINERS_H_
#define PICKET_BENCH_CONTAINERS_H_

#include "base/json.h"
#include "base/status.h"

namespace picket {

// What binding adds to runc's start; then the memory, and a scrape, with 250 guarded.
absl::StatusOr<Json> MeasureContainers();

}  // namespace picket

#endif  // PICKET_BENCH_CONTAINERS_H_
