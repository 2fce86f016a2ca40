// All that is worked out before a sandbox is built, so that whatever can be found wrong is found
// first.
#ifndef PICKET_SANDBOX_LAUNCHER_RUN_PLAN_H_
#define PICKET_SANDBOX_LAUNCHER_RUN_PLAN_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/api/client.h"
#include "agent/api/config.h"
#include "sandbox-launcher/launch.h"
#include "sandbox-launcher/network/network.h"
#include "sandbox-launcher/supervisor/denial_file.h"
#include "sandbox-launcher/tiers/tier.h"

namespace picket {

class RunPlan {
 public:
  // The tier, the workspace and the network keep references into it, so it never moves.
  RunPlan(LaunchRequest& request, Tier& tier, Workspace& workspace, Reporter& reporter)
      : request_(request), tier_(tier), workspace_(workspace), reporter_(reporter) {}
  RunPlan(const RunPlan&) = delete;

  // Fills in the fields below, and completes the request's policy.
  absl::Status Make(const AgentClient& agent, const std::string& sandbox,
                    const Inherited& inherited);

  std::vector<std::string> warnings;
  MountPlan mounts;
  DenialFile denials;
  WorkloadSpec workload;
  std::unique_ptr<Network> network;
  ReserveRequest reservation;  // without the run's token and its cgroups

 private:
  absl::Status PreparePolicy(HookSet hooks, const AgentConfig& node);
  absl::Status PlanFiles(const std::string& sandbox);
  absl::Status PlanNetwork();
  StartRecord DescribeStart() const;

  LaunchRequest& request_;
  Tier& tier_;
  Workspace& workspace_;
  Reporter& reporter_;
  std::optional<Image> image_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_RUN_PLAN_H_
