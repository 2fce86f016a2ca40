// Shows what a repository reaches outside its git folders: objects, hooks and their like.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_GIT_LINKS_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_GIT_LINKS_H_

#include <string>
#include <vector>

#include "sandbox-launcher/git/repository.h"
#include "sandbox-launcher/mounts/linked_paths.h"

namespace picket {

// Follows the links in the repository's git folders, and its alternates, where they are the user's.
// Returns the paths of the folders that it mounts.
absl::StatusOr<std::vector<std::string>> FollowGitLinks(const Caller& caller,
                                                        const Repository& repository, bool writable,
                                                        LinkedPaths& linked, MountPlan& mount_plan);

// Git takes a work tree that it cannot see for deleted, and `git worktree prune` would then drop
// its index. Each gets a file in its place, which says why it is not there.
void AddHiddenWorkTrees(const Caller& caller, const Repository& repository, MountPlan& mount_plan);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_GIT_LINKS_H_
