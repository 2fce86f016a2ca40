// Gives a sandbox what the host reaches through links, and names what it cannot safely be given.
#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_LINKED_PATHS_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_LINKED_PATHS_H_

#include <map>
#include <string>

#include "sandbox-launcher/mounts/host_path.h"

namespace picket {

class LinkedPaths {
 public:
  LinkedPaths(const Caller& caller, MountPlan& mount_plan)
      : caller_(caller), mount_plan_(mount_plan) {}

  // Shows where system folders lead, as /opt may to another disk. Call it before other mounts are
  // added, since they may be in there.
  absl::Status AddSystemFolders();
  // The links to the home, to each mount, to the folders of the PATH, and to the workspace, which
  // the caller knows as `workspace`. Then those at the top of the workspace and the mounts.
  absl::Status AddCallersPaths(const Policy& policy, const std::string& workspace);
  // Shows the programs that the user's links in `folder` lead to.
  absl::Status AddProgramsIn(const std::string& folder);
  // Notes that `source` leads to `target`, in case the sandbox turns out to lack that.
  void Want(const std::string& source, const HostPath& target, bool writable = false);

  // Call it once all mounts are planned. Returns a line about what is wanted and lacking, if any.
  std::string Finish();

 private:
  struct Wanted {
    HostPath target;
    bool writable = false;
  };

  void WantLinksIn(const std::string& folder);

  const Caller& caller_;
  MountPlan& mount_plan_;
  std::map<std::string, Wanted> wanted_;  // by source
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_LINKED_PATHS_H_
