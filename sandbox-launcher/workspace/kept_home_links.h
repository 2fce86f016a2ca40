// The host's links that lie in a kept home. They are there for one run, since the host's may
// change.
#ifndef PICKET_SANDBOX_LAUNCHER_WORKSPACE_KEPT_HOME_LINKS_H_
#define PICKET_SANDBOX_LAUNCHER_WORKSPACE_KEPT_HOME_LINKS_H_

#include <string>
#include <utility>
#include <vector>

#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

class KeptHomeLinks {
 public:
  // Makes each of the plan's links whose place in the home is free.
  explicit KeptHomeLinks(const MountPlan& mount_plan);
  KeptHomeLinks(const KeptHomeLinks&) = delete;
  // Removes those that the workload has left as they were.
  ~KeptHomeLinks();

 private:
  struct Link {
    Fd folder;
    std::string name;
    std::string target;
  };

  std::vector<Link> links_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_WORKSPACE_KEPT_HOME_LINKS_H_
