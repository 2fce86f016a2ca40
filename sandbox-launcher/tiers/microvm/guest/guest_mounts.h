// Gives a guest what its host has briefed: the time, random numbers, and the sandbox's folders.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_GUEST_MOUNTS_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_GUEST_MOUNTS_H_

#include "sandbox-launcher/tiers/microvm/guest_config.h"

namespace picket {

absl::Status SetClockAndSeed(const GuestConfig& config);

// Completes the config's mount plan from the guest's shares and disks. Returns the workload's user
// namespace, which is invalid unless it is root.
absl::StatusOr<Fd> MountGuestFilesystems(const GuestConfig& config, MountPlan& mount_plan);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_GUEST_MOUNTS_H_
