// The agent's configuration file.

#ifndef PICKET_AGENT_CONFIG_H_
#define PICKET_AGENT_CONFIG_H_

#include <optional>
#include <string>

#include "agent/outputs.h"
#include "audit/retention.h"
#include "base/status.h"
#include "policy/model.h"

namespace picket {

struct AgentConfig {
  std::string named_file;        // absolute; empty where it is the default one
  std::string metrics;           // an address, or empty for none
  std::optional<HookSet> hooks;  // without one, the strongest that works
  Retention retention;
  std::vector<OutputConfig> outputs;
  Policy policy;
};

// With an empty path, reads /etc/picket/agent.yaml or, without that, the state folder's agent.yaml.
absl::StatusOr<AgentConfig> LoadAgentConfig(const StateFolder& state, const std::string& path);

}  // namespace picket

#endif  // PICKET_AGENT_CONFIG_H_
