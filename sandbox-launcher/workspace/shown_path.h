// Paths as `diff`, `apply` and `undo` take and print them.
#ifndef PICKET_SANDBOX_LAUNCHER_WORKSPACE_SHOWN_PATH_H_
#define PICKET_SANDBOX_LAUNCHER_WORKSPACE_SHOWN_PATH_H_

#include <algorithm>
#include <string>
#include <vector>

#include "base/files.h"

namespace picket {

// Relative, if it is in the workspace.
inline std::string ShownPath(const std::string& path, const std::string& workspace) {
  if (path == workspace) return ".";
  return IsWithin(path, workspace) ? path.substr(workspace.size() + 1) : path;
}

// With none chosen, all are.
inline bool IsChosen(const std::string& path, const std::vector<std::string>& chosen) {
  return chosen.empty() || std::ranges::any_of(chosen, [&path](const std::string& each) {
           return IsWithin(path, each);
         });
}

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_WORKSPACE_SHOWN_PATH_H_
