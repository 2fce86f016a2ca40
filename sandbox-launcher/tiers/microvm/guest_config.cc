#include "sandbox-launcher/tiers/microvm/guest_config.h"

#include <cstdlib>

namespace picket {

GuestConfig MakeGuestConfig(const MountPlan& mount_plan, const Policy& policy,
                            bool mounts_on_disks) {
  GuestConfig config{.seed = std::string(64, '\0'),
                     .workspace = mount_plan.anchors.workspace,
                     .home = mount_plan.anchors.home,
                     .uid = mount_plan.uid,
                     .gid = mount_plan.gid,
                     .groups = mount_plan.groups,
                     .user = mount_plan.user,
                     .hostname = mount_plan.hostname,
                     .inner_root = mount_plan.inner_root,
                     .added_authorities = mount_plan.added_authorities,
                     .all_authorities = mount_plan.all_authorities,
                     .java_stores = mount_plan.java_stores,
                     .etc = mount_plan.etc,
                     .files = mount_plan.files,
                     .memory = policy.limits.memory,
                     .pids = policy.limits.pids,
                     .disk = policy.limits.disk,
                     .oom_kill = policy.oom_kill,
                     .system_on_disk = !mount_plan.image.empty(),
                     .mounts_on_disks = mounts_on_disks};
  arc4random_buf(config.seed.data(), config.seed.size());
  for (const PlannedMount& mount : mount_plan.mounts)
    config.mounts.push_back({mount.type, mount.path, mount.writable});
  for (const Fence& fence : mount_plan.fences) config.fences.push_back({fence.type, fence.path});
  return config;
}

MountPlan MountPlanOf(const GuestConfig& config) {
  MountPlan mount_plan{.anchors = {config.workspace, config.home},
                       .uid = config.uid,
                       .gid = config.gid,
                       .groups = config.groups,
                       .user = config.user,
                       .hostname = config.hostname,
                       .inner_root = config.inner_root,
                       .is_guest = true,
                       .added_authorities = config.added_authorities,
                       .all_authorities = config.all_authorities,
                       .java_stores = config.java_stores,
                       .etc = config.etc,
                       .files = config.files};
  for (const GuestMount& mount : config.mounts)
    mount_plan.mounts.push_back(
        {.type = mount.type, .path = mount.path, .writable = mount.writable});
  for (const GuestFence& fence : config.fences)
    mount_plan.fences.push_back({fence.type, fence.path});
  return mount_plan;
}

}  // namespace picket
