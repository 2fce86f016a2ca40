// The node agent as a process.
#ifndef PICKET_AGENT_AGENT_H_
#define PICKET_AGENT_AGENT_H_

#include <functional>

#include "agent/api/config.h"
#include "audit/trail/state_folder.h"
#include "base/status.h"

namespace picket {

// Returns when it is told to stop or, `on_demand`, when it has been idle. Fails with AlreadyExists
// if another agent serves this state folder.
absl::Status RunAgent(const StateFolder& state, const AgentConfig& config, bool on_demand,
                      const std::function<void()>& on_ready);

}  // namespace picket

#endif  // PICKET_AGENT_AGENT_H_
