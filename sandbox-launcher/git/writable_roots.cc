#include "sandbox-launcher/git/writable_roots.h"

#include <fcntl.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"

namespace picket {

WritableRoots::WritableRoots(const MountPlan& mount_plan, const std::vector<std::string>& reviewed)
    : mount_plan_(mount_plan) {
  for (const PlannedMount& mount : mount_plan.mounts) {
    if (mount.type != PlannedMount::Type::kHost || !mount.writable ||
        std::ranges::count(reviewed, mount.path) > 0)
      continue;
    paths_.push_back(mount.path);
    folders_.push_back(OpenWithoutLinks(AT_FDCWD, mount.path, O_PATH | O_DIRECTORY).value_or(Fd()));
  }
}

std::string WritableRoots::RootOf(const std::string& path) const {
  const PlannedMount* mount = mount_plan_.MountOf(path);
  return mount != nullptr && std::ranges::count(paths_, mount->path) > 0 ? mount->path : "";
}

std::string WritableRoots::PlaceOf(size_t index) const {
  return RealPath(PathOfFd(folders_[index].get())).value_or(paths_[index]);
}

std::string WritableRoots::OnHost(const std::string& path) const {
  for (size_t i = paths_.size(); i-- > 0;) {
    if (IsWithin(path, paths_[i])) return PlaceOf(i) + path.substr(paths_[i].size());
  }
  return path;
}

std::string WritableRoots::InSandbox(const std::string& host_path) const {
  for (size_t i = paths_.size(); i-- > 0;) {
    if (const std::string place = PlaceOf(i); IsWithin(host_path, place))
      return paths_[i] + host_path.substr(place.size());
  }
  return host_path;
}

}  // namespace picket
