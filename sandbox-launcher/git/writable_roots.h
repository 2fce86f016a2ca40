// The host's folders that a workload writes to directly. The user may rename one during the run.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_WRITABLE_ROOTS_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_WRITABLE_ROOTS_H_

#include <string>
#include <vector>

#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

class WritableRoots {
 public:
  // `reviewed` are the paths of the mounts that are copy-on-write.
  WritableRoots(const MountPlan& mount_plan, const std::vector<std::string>& reviewed);

  // These take paths as the sandbox has them.
  const std::vector<std::string>& paths() const { return paths_; }
  // The one through which the workload can write there, or nothing.
  std::string RootOf(const std::string& path) const;
  std::string OnHost(const std::string& path) const;

  std::string InSandbox(const std::string& host_path) const;

 private:
  std::string PlaceOf(size_t index) const;

  const MountPlan& mount_plan_;
  std::vector<std::string> paths_;  // a folder before what is in it
  std::vector<Fd> folders_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_WRITABLE_ROOTS_H_
