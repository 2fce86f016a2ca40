// The git repository that a workspace is in. An earlier workload may have written any of its files.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_REPOSITORY_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_REPOSITORY_H_

#include <optional>
#include <string>
#include <vector>

#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/mounts/host_path.h"

namespace picket {

struct Repository {
  std::string top;     // of the work tree
  std::string own;     // the work tree's git folder
  std::string common;  // the same, but for a linked work tree
  // Further git folders, into which the `repo` tool links parts of `common`.
  std::vector<std::string> stores;
  std::string tool_hooks;  // where that tool keeps the hooks of every project
};

// Empty unless it belongs to the workspace's owner, and is short of the caller's whole home. A
// `.git` that is a file or a link counts only if the folder that it leads to is meant for it.
std::optional<Repository> FindRepository(const Caller& caller, const std::string& workspace);

// Where `top`/.git leads if it is a file or a link, whether or not that is to be trusted.
std::optional<HostPath> FollowGitEntry(const Caller& caller, const std::string& top);

// Whether git would take the folder for a repository's, or for that of a linked work tree.
bool IsGitFolder(const std::string& folder);

// The path that a file of git's names, after `prefix`.
std::optional<HostPath> PathNamedIn(const Caller& caller, const std::string& file,
                                    absl::string_view prefix = "");

// Fails unless it is a plain file, of modest size, with no link on its way.
absl::StatusOr<std::string> ReadGitFile(const std::string& path);
// The same, with the caller's rights.
absl::StatusOr<std::string> ReadGitFile(const Caller& caller, const std::string& path);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_REPOSITORY_H_
