// Builds a sandbox's root file system, the same for every tier.
#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_ROOT_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_ROOT_H_

#include <array>
#include <string>

#include "base/status.h"
#include "control/cgroup.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// What a tier covers up in the /proc that it mounts.
inline constexpr std::array kMaskedProcFiles = {"/proc/cmdline", "/proc/kcore", "/proc/keys",
                                                "/proc/timer_list"};

// Call in a new mount namespace. Covers `stage` with a folder in memory, which the tier may use,
// and returns the path of the root inside it. /proc is left empty.
absl::StatusOr<std::string> BuildRoot(const MountPlan& mount_plan, const Cgroup& cgroup,
                                      const std::string& stage);

// For a runtime that serves those files: returns a folder with that root at kJail, so that the
// host's sensor can tell the workload's files from all others.
absl::StatusOr<std::string> BuildJailedRoot(const MountPlan& mount_plan, const Cgroup& cgroup,
                                            const std::string& stage);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_ROOT_H_
