// Asks git which folders it ignores.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_IGNORED_FOLDERS_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_IGNORED_FOLDERS_H_

#include <set>
#include <string>
#include <vector>

#include "sandbox-launcher/caller.h"

namespace picket {

// Those of `folders`, which are below `root` and need not exist, that are ignored and hold no
// tracked file. Outside a repository, .gitignore files count all the same.
std::set<std::string> FindIgnoredFolders(const Caller& caller, const std::string& root,
                                         const std::vector<std::string>& folders);

// The same by the .gitignore files below `root` alone, whatever is tracked.
std::set<std::string> FindFoldersIgnoredByFiles(const Caller& caller, const std::string& root,
                                                const std::vector<std::string>& folders);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_IGNORED_FOLDERS_H_
