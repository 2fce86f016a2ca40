// A mount needs something to be mounted on. Where a place of git's does not exist, an empty file or
// folder stands there for as long as any run needs it. Use it with the user's rights.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_PLACEHOLDERS_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_PLACEHOLDERS_H_

#include <functional>
#include <map>
#include <string>

#include "base/fd.h"
#include "base/status.h"

namespace picket {

class Placeholders {
 public:
  // Does nothing where the user has something there.
  absl::Status Ensure(const std::string& path, bool is_folder);
  // Those that are still empty, and that no other run uses. `moved` gives where a path is now.
  void RemoveAll(const std::function<std::string(const std::string&)>& moved);

 private:
  std::map<std::string, Fd> held_;  // each with a shared lock
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_PLACEHOLDERS_H_
