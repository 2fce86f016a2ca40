// Sets up, for one run, all that the `origin` of files rests on.
#ifndef PICKET_SANDBOX_LAUNCHER_ORIGINS_RUN_ORIGINS_H_
#define PICKET_SANDBOX_LAUNCHER_ORIGINS_RUN_ORIGINS_H_

#include <memory>
#include <optional>

#include "sandbox-launcher/origins/origin_watch.h"
#include "sandbox-launcher/tiers/tier.h"
#include "sensor/sandbox_state_map.h"

namespace picket {

class RunOrigins {
 public:
  // Asks the repositories. Do it while init is being built, when this process would only wait.
  RunOrigins(const Caller& caller, const Policy& policy, const MountPlan& mount_plan,
             Reporter& reporter);

  // Call it once the sensor is armed, and before the workload starts.
  absl::Status Start(Tier& tier, const Cgroup& cgroup, const SandboxStateMap& sensor,
                     EventLoop& loop);

 private:
  const Caller& caller_;
  const MountPlan& mount_plan_;
  Reporter& reporter_;
  GuardedPaths guarded_;
  CommittedFiles committed_;
  std::optional<SandboxFiles> files_;
  std::optional<Stamps> stamps_;
  std::optional<OriginWatch> watch_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_ORIGINS_RUN_ORIGINS_H_
