// Shows that the sensor enforces in one cgroup, by having it refuse a test process there.
#ifndef PICKET_SENSOR_PROOF_H_
#define PICKET_SENSOR_PROOF_H_

#include <functional>
#include <string>

#include "base/status.h"
#include "policy/compile/compile.h"

namespace picket {

// Rules that deny the test process its connection and its file, and that no runtime meets.
const absl::StatusOr<Tables>& ProofTables();

// Starts the test process in the cgroup, which must be bound to those tables, and waits for it.
// Fails unless both of its attempts were stopped. `while_waiting` is called every millisecond.
absl::Status ProvokeDenials(const std::string& cgroup, const std::function<void()>& while_waiting);

}  // namespace picket

#endif  // PICKET_SENSOR_PROOF_H_
