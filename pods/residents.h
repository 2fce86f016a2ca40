// The processes that a container has already when it is bound, or when its policy changes.
#ifndef PICKET_PODS_RESIDENTS_H_
#define PICKET_PODS_RESIDENTS_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "agent/watched_sandbox.h"
#include "base/status.h"
#include "policy/evaluator.h"

namespace picket {

struct Resident {
  pid_t host_pid = 0;
  pid_t host_parent = 0;
  uint32_t pid = 0;  // as the container knows it
  Program program;
};

// Parents come before their children. A runtime's process on its way in is left out.
std::vector<Resident> FindResidents(const std::string& cgroup);

// Gives each the lineage that it has under the evaluator's tables, and records those that are new.
// Call it with the container frozen.
absl::Status SettleResidents(WatchedSandbox& sandbox, Evaluator& evaluator);

}  // namespace picket

#endif  // PICKET_PODS_RESIDENTS_H_
