// Finds every repository in a tree.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_REPOSITORY_SEARCH_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_REPOSITORY_SEARCH_H_

#include <string>
#include <vector>

#include "sandbox-launcher/git/repository.h"

namespace picket {

struct FoundRepositories {
  std::vector<Repository> repositories;
  absl::Status walked;  // why some folders were not searched
};

// Each work tree at or below `root`, the one that `root` is in, and each git folder there that has
// none. The last kind has itself for a top if it is bare, and otherwise no top.
FoundRepositories FindRepositories(const Caller& caller, const std::string& root);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_REPOSITORY_SEARCH_H_
