// What a decision, a record and a kill cost.
#ifndef PICKET_BENCH_ENFORCEMENT_H_
#define PICKET_BENCH_ENFORCEMENT_H_

#include "base/json.h"
#include "base/status.h"

namespace picket {

// The matcher alone, under 10 path rules and under 10,000; and checking and loading those.
absl::StatusOr<Json> MeasureRules();
// A workload that makes distinct events at a steady rate.
absl::StatusOr<Json> MeasureRecording();
// By the trail's own times. An exit comes after its SIGKILL, so these are upper bounds.
absl::StatusOr<Json> MeasureKills();

}  // namespace picket

#endif  // PICKET_BENCH_ENFORCEMENT_H_
