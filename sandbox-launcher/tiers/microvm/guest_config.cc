#include "sandbox-launcher/tiers/microvm/guest_config.h"

#include <cstdlib>

namespace picket {

GuestConfig MakeGuestConfig(const MountPlan& view, const Limits& limits, bool mounts_on_disks) {
  GuestConfig config{.seed = std::string(64, '\0'),
                     .workspace = view.anchors.workspace,
                     .home = view.anchors.home,
                     .uid = view.uid,
                     .gid = view.gid,
                     .user = view.user,
                     .hostname = view.hostname,
                     .inner_root = view.inner_root,
                     .added_authorities = view.added_authorities,
                     .all_authorities = view.all_authorities,
                     .etc = view.etc,
                     .memory = limits.memory,
                     .pids = limits.pids,
                     .disk = limits.disk,
                     .system_on_disk = !view.image.empty(),
                     .mounts_on_disks = mounts_on_disks};
  arc4random_buf(config.seed.data(), config.seed.size());
  for (const PlannedMount& mount : view.mounts)
    config.mounts.push_back({mount.type, mount.path, mount.writable, mount.alias});
  for (const Fence& fence : view.fences) config.fences.push_back({fence.type, fence.path});
  return config;
}

MountPlan MountPlanOf(const GuestConfig& config) {
  MountPlan view{.anchors = {config.workspace, config.home},
                 .uid = config.uid,
                 .gid = config.gid,
                 .user = config.user,
                 .hostname = config.hostname,
                 .inner_root = config.inner_root,
                 .is_guest = true,
                 .added_authorities = config.added_authorities,
                 .all_authorities = config.all_authorities,
                 .etc = config.etc};
  for (const GuestMount& mount : config.mounts)
    view.mounts.push_back(
        {.type = mount.type, .path = mount.path, .writable = mount.writable, .alias = mount.alias});
  for (const GuestFence& fence : config.fences) view.fences.push_back({fence.type, fence.path});
  return view;
}

}  // namespace picket
