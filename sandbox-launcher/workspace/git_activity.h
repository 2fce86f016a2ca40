// Decides from a run's trail whether its workspace must be searched for changes to git's files.
#ifndef PICKET_SANDBOX_LAUNCHER_WORKSPACE_GIT_ACTIVITY_H_
#define PICKET_SANDBOX_LAUNCHER_WORKSPACE_GIT_ACTIVITY_H_

#include <string>

namespace picket {

// False only if the trail was read whole and shows no change to a file that could make or configure
// a repository.
bool MayHaveTouchedGit(const std::string& trail);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_WORKSPACE_GIT_ACTIVITY_H_
