// What a guest is told, so that it builds the sandbox that any other tier would.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_CONFIG_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_CONFIG_H_

#include <string>

#include "base/json.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// The names of the guest's shares, and the labels of its disks.
inline constexpr const char* kSystemVolume = "system";
inline constexpr const char* kMountsVolume = "mounts";
// The disk of the view's mount at this position.
inline std::string VolumeOfMount(size_t position) { return absl::StrCat("mount-", position); }

// A share shows the files of other users as this one's. With `--root` it shows the caller's so too,
// and this user is the root of the inner namespace.
inline constexpr uid_t kInnerRootId = 65534;

struct Brief {
  MountPlan view;  // without its trees, its image and its init
  Limits limits;   // of memory, processes and disk
  bool system_on_disk = false;
  bool mounts_on_disks = false;
};

// The order that carries it, with a seed for the guest's random numbers.
Json PackGuestConfig(const MountPlan& view, const Limits& limits, bool mounts_on_disks);
Brief UnpackGuestConfig(const Json& order);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_CONFIG_H_
