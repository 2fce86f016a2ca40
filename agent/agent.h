// The node agent as a process.
#ifndef PICKET_AGENT_AGENT_H_
#define PICKET_AGENT_AGENT_H_

#include <functional>

#include "agent/api/config.h"
#include "audit/trail/state_folder.h"
#include "base/status.h"

namespace picket {

struct AgentOptions {
  bool on_demand = false;
  // Is called at the start, and at each SIGHUP.
  std::function<absl::StatusOr<AgentConfig>()> load_config;
  std::function<void()> on_ready;
};

// Returns when it is told to stop or, on demand, when it has been idle. Fails with AlreadyExists if
// another agent serves this state folder.
absl::Status RunAgent(const StateFolder& state, const AgentOptions& options);

// Fails for whatever in the configuration an agent would refuse or complain of, short of starting.
absl::Status CheckAgentConfig(const AgentConfig& config);

}  // namespace picket

#endif  // PICKET_AGENT_AGENT_H_
