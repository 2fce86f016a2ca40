#include "sandbox-launcher/workspace/kept_home_links.h"

#include <unistd.h>

#include <filesystem>

#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

KeptHomeLinks::KeptHomeLinks(const MountPlan& mount_plan) {
  const PlannedMount* home = mount_plan.MountOf(mount_plan.anchors.home);
  // As the workload, since root has no name in a mapped mount.
  const UserRights rights(mount_plan);
  for (const auto& [path, target] : mount_plan.links) {
    if (mount_plan.MountOf(path) != home) continue;
    absl::StatusOr<Fd> folder = MkdirAllAt(
        home->tree.get(), ParentOf(path).substr(home->path.size()), mount_plan.uid, mount_plan.gid);
    // A run that was killed may have left it.
    if (folder.ok() &&
        (symlinkat(target.c_str(), folder->get(), NameOf(path).c_str()) == 0 || errno == EEXIST))
      links_.push_back({*std::move(folder), NameOf(path), target});
  }
}

KeptHomeLinks::~KeptHomeLinks() {
  for (const Link& link : links_) {
    const std::string path = absl::StrCat(PathOfFd(link.folder.get()), "/", link.name);
    if (std::error_code ignored; std::filesystem::read_symlink(path, ignored) == link.target)
      unlink(path.c_str());
  }
}

}  // namespace picket
