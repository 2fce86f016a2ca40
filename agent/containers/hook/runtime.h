// The hook as a wrapper round an OCI runtime, for engines such as Docker that have no setting for
// hooks.
#ifndef PICKET_AGENT_CONTAINERS_HOOK_RUNTIME_H_
#define PICKET_AGENT_CONTAINERS_HOOK_RUNTIME_H_

#include <string>
#include <vector>

#include "audit/trail/state_folder.h"
#include "base/json.h"
#include "base/status.h"

namespace picket {

// Adds the hook to the bundle of a `create` or a `run`, or tells the agent of a `start`. Then
// executes the command, and returns only if that fails.
absl::Status ExecRuntime(const StateFolder& state, const std::vector<std::string>& command);

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_HOOK_RUNTIME_H_
