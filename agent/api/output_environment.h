// What outputs take from the agent's environment. Every run reads the agent's configuration too,
// but only the agent has its variables and may read its keys.
#ifndef PICKET_AGENT_API_OUTPUT_ENVIRONMENT_H_
#define PICKET_AGENT_API_OUTPUT_ENVIRONMENT_H_

#include <vector>

#include "agent/api/output_config.h"

namespace picket {

// Replaces each ${NAME} in URLs and headers by that variable, and checks the result and the PEM
// files. An error never quotes a value.
absl::Status ResolveOutputs(std::vector<OutputConfig>& outputs);

}  // namespace picket

#endif  // PICKET_AGENT_API_OUTPUT_ENVIRONMENT_H_
