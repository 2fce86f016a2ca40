// A guest's agent and supervisor in one: it owns the sensor and the sandbox, carries out what must
// happen at once, and leaves the trail and all else to the host.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_GUEST_AGENT_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_GUEST_AGENT_H_

#include "base/fd.h"

namespace picket {

// Returns only on a failure, which the host has heard of if it can.
absl::Status ServeHost(Fd channel);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_GUEST_AGENT_H_
