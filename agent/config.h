// The agent's configuration file.
#ifndef PICKET_AGENT_CONFIG_H_
#define PICKET_AGENT_CONFIG_H_

#include <string>

#include "base/status.h"

namespace picket {

struct AgentConfig {
  std::string metrics;  // an address, or empty for none
};

// With an empty path, reads /etc/picket/agent.yaml if there is one.
absl::StatusOr<AgentConfig> LoadAgentConfig(const std::string& path);

}  // namespace picket

#endif  // PICKET_AGENT_CONFIG_H_
