// Gives a workload copies of the files that the policy's `settings` name.
#ifndef PICKET_SANDBOX_LAUNCHER_SETTINGS_COPY_H_
#define PICKET_SANDBOX_LAUNCHER_SETTINGS_COPY_H_

#include <span>
#include <string>

#include "gateway/plan.h"
#include "sandbox-launcher/mounts/mount_plan.h"
#include "sandbox-launcher/supervisor/reporter.h"

namespace picket {

struct SettingsJob {
  const Caller& caller;
  const Policy& policy;
  std::span<const Secret> secrets;
  std::span<const std::string> environment;  // the workload's
  Reporter& reporter;                        // is told what is left out
};

// Updates those in kept folders at once, and adds the rest to the plan.
absl::Status CopySettings(const SettingsJob& job, MountPlan& mount_plan);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SETTINGS_COPY_H_
