// The processes that a container has already when it is bound, or when its policy changes.
#ifndef PICKET_AGENT_CONTAINERS_EXISTING_PROCESSES_H_
#define PICKET_AGENT_CONTAINERS_EXISTING_PROCESSES_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "agent/watched_sandbox.h"
#include "base/status.h"
#include "policy/evaluate/evaluator.h"

namespace picket {

struct ExistingProcess {
  pid_t host_pid = 0;
  pid_t host_parent = 0;
  uint32_t pid = 0;  // as the container knows it
  Program program;
};

// Parents come before their children. A runtime's process on its way in is left out.
std::vector<ExistingProcess> FindExistingProcesses(const std::string& cgroup);

// Gives each of the sandbox's processes the lineage that it has under the evaluator's tables, and
// records those that are new. Call it with the container frozen.
absl::Status AdoptExistingProcesses(WatchedSandbox& sandbox, Evaluator& evaluator);

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_EXISTING_PROCESSES_H_
