// Finds in a run's trail what the workload did with git, and to git's files.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_GIT_ACTIVITY_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_GIT_ACTIVITY_H_

#include <set>
#include <string>

namespace picket {

// Each flag is false only if the trail was read whole.
struct GitActivity {
  bool ran = false;
  bool used_remote = false;    // over HTTP, where git asks for credentials
  std::set<std::string> busy;  // paths that could not be removed or replaced, being mount points
};

GitActivity FindGitActivity(const std::string& trail);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_GIT_ACTIVITY_H_
