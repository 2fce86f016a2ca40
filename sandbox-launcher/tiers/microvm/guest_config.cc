#include "sandbox-launcher/tiers/microvm/guest_config.h"

#include <cstdlib>
#include <string>

namespace picket {

Json PackGuestConfig(const MountPlan& view, const Limits& limits, bool mounts_on_disks) {
  std::string seed(64, '\0');
  arc4random_buf(seed.data(), seed.size());
  Json order = {{"op", "brief"},
                {"seed", seed},
                {"workspace", view.anchors.workspace},
                {"home", view.anchors.home},
                {"uid", view.uid},
                {"gid", view.gid},
                {"user", view.user},
                {"hostname", view.hostname},
                {"root", view.inner_root},
                {"added_authorities", view.added_authorities},
                {"all_authorities", view.all_authorities},
                {"etc", view.etc},
                {"memory", limits.memory.value_or(0)},
                {"pids", limits.pids.value_or(0)},
                {"system_on_disk", !view.image.empty()},
                {"mounts_on_disks", mounts_on_disks}};
  if (limits.disk) order["disk"] = *limits.disk;
  for (const PlannedMount& mount : view.mounts)
    order["mounts"].push_back({mount.type, mount.path, mount.writable, mount.alias});
  for (const Fence& fence : view.fences) order["fences"].push_back({fence.type, fence.path});
  return order;
}

Brief UnpackGuestConfig(const Json& order) {
  Brief brief{.view = {.anchors = {order["workspace"], order["home"]},
                       .uid = order["uid"],
                       .gid = order["gid"],
                       .user = order["user"],
                       .hostname = order["hostname"],
                       .inner_root = order["root"],
                       .is_guest = true,
                       .added_authorities = order["added_authorities"],
                       .all_authorities = order["all_authorities"],
                       .etc = order["etc"]},
              .limits = {.memory = NumberOf(order, "memory"), .pids = NumberOf(order, "pids")},
              .system_on_disk = order["system_on_disk"],
              .mounts_on_disks = order["mounts_on_disks"]};
  if (order.contains("disk")) brief.limits.disk = NumberOf(order, "disk");
  for (const Json& mount : order["mounts"])
    brief.view.mounts.push_back(
        {.type = mount[0], .path = mount[1], .writable = mount[2], .alias = mount[3]});
  for (const Json& fence : FieldOf(order, "fences"))
    brief.view.fences.push_back({fence[0], fence[1]});
  return brief;
}

}  // namespace picket
