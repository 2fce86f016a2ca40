#include "sandbox-launcher/mounts/past_mounts.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/mounts/etc.h"

namespace picket {

void PastMounts::Begin(const StartRecord& start) {
  utsname here{};
  uname(&here);
  if (start.host != here.nodename || start.container) return;
  Policy policy;
  const Json& sandbox = FieldOf(start.policy, "sandbox");
  for (const Json& mount : FieldOf(sandbox, "mounts"))
    policy.mounts.push_back({.path = TextOf(mount, "path"),
                             .writable = TextOf(mount, "access") == "write",
                             .optional = true});
  MountPlan plan{.anchors = {start.workspace, start.home}};
  absl::StatusOr<std::vector<PlannedMount>> mounts = ListMounts(caller_, plan.anchors, policy);
  if (!mounts.ok()) return;
  plan.mounts = *std::move(mounts);
  mount_plan_ = std::move(plan);
}

bool PastMounts::Hides(const std::string& path) const {
  if (!mount_plan_ || mount_plan_->Shows(path) || IsSharedWithHost(path) ||
      MatchesAny(path, {"/proc*", "/sys*", "/dev*", "/etc", "/run"}))
    return false;
  const auto leads_to = [&path](const PlannedMount& mount) { return IsWithin(mount.path, path); };
  const auto is_own = [&path](const auto& file) { return path == "/etc/" + file.first; };
  return access(path.c_str(), R_OK) == 0 && std::ranges::none_of(mount_plan_->mounts, leads_to) &&
         std::ranges::none_of(OwnEtcFiles(*mount_plan_), is_own);
}

std::string PastMounts::WritableMountFor(const std::string& path) const {
  const PlannedMount* mount = mount_plan_ ? mount_plan_->MountOf(path) : nullptr;
  return mount != nullptr && !mount->writable && access(mount->path.c_str(), W_OK) == 0
             ? mount->path
             : "";
}

}  // namespace picket
