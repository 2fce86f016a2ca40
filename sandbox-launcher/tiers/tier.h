// A way of isolating a workload. One object serves one run, and is called in the order below.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_TIER_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_TIER_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/status.h"
#include "control/cgroup.h"
#include "control/event_source.h"
#include "gateway/host/namespace.h"
#include "policy/model.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/images/image.h"
#include "sandbox-launcher/init/init_link.h"
#include "sandbox-launcher/mounts/fence_watch.h"
#include "sandbox-launcher/mounts/mount_plan.h"
#include "sandbox-launcher/supervisor/reporter.h"

namespace picket {

struct CommittedFiles;

// These outlive the tier's use of them.
struct TierPlan {
  const Caller& caller;
  Policy& policy;
  MountPlan& mount_plan;
  WorkloadSpec& workload;
  Reporter& reporter;
  const std::optional<Image>& image;
};

struct TierRequest {
  const MountPlan& mount_plan;
  const Cgroup& cgroup;
  std::string stage;  // a folder to mount over
  int control = -1;   // for init, as kInitControlFd
  int errors = -1;    // takes the text of a failure
};

class Tier {
 public:
  virtual ~Tier() = default;

  // Sets the hooks that will see the workload, and adds and drops built-in rules. Fails where the
  // tier cannot honour a setting.
  virtual absl::Status Adapt(Policy& /*policy*/) const { return absl::OkStatus(); }
  // Fails, saying how to get it, where this host lacks the tier.
  virtual absl::Status CheckAvailable(const Caller& caller) const = 0;
  virtual absl::Status Prepare(const TierPlan& /*plan*/) { return absl::OkStatus(); }
  // The `runtime` of the trail's first record.
  virtual std::optional<Json> DescribeRuntime() const { return std::nullopt; }
  // The rules for the host's sensor, in the positions of RulesInForce.
  virtual std::vector<Rule> SensorRules(const Policy& policy) const;
  // The limits for the host's cgroup, which also holds any runtime.
  virtual Limits HostLimits(const Limits& limits) const { return limits; }

  // Gets init going in the cgroup, below this process. Init then reports over its socket. If it
  // never does, `errors` says why.
  virtual absl::Status StartInit(const TierRequest& request) = 0;
  // Call it once init has reported, with its process ID. Afterwards network() and OpenRoot() work.
  virtual absl::Status Locate(pid_t init, const Cgroup& cgroup);
  const NetworkNamespace& network() const { return network_; }
  // The sandbox's files, as the host has them. Invalid where it has only the plan's own trees.
  virtual absl::StatusOr<Fd> OpenRoot() const;
  // Where the fences are that the workload meets. Empty where it has only copies of the host's
  // files.
  virtual absl::StatusOr<std::optional<MountedRoot>> FindFences(const Cgroup& cgroup) const;
  // Has a tier with its own events find the origins of files. Both outlive the run.
  virtual absl::Status UseCommittedFiles(const MountPlan& /*mount_plan*/,
                                         const CommittedFiles& /*committed*/) {
    return absl::OkStatus();
  }
  // Whether it can run a command that comes from `picket exec`, and so live without a main one.
  virtual bool RunsCommands() const { return true; }
  // The process in whose mount namespace one more folder would reach the workload, if there is one.
  std::optional<pid_t> MountsOwner() const {
    return init_ != 0 && RunsCommands() ? std::optional(init_) : std::nullopt;
  }

  // Whether the workload's changes reach the host only if the runtime is ended in good order.
  virtual bool HoldsUnsavedChanges() const { return false; }
  // Null where the host's sensor sees the workload.
  virtual EventSource* event_source() { return nullptr; }
  // Call it once the sandbox's processes are gone. It may add to the result.
  virtual absl::Status Finish(RunResult& /*result*/) { return absl::OkStatus(); }

 protected:
  NetworkNamespace network_;
  pid_t init_ = 0;
};

std::unique_ptr<Tier> MakeTier(TierName name);
std::unique_ptr<Tier> MakeProcessTier();
std::unique_ptr<Tier> MakeContainerTier();
std::unique_ptr<Tier> MakeGvisorTier();
std::unique_ptr<Tier> MakeMicrovmTier();
std::unique_ptr<Tier> MakeWasmTier();

// Has a failure to prepare end the run with this status, in place of 125.
absl::Status WithExitStatus(absl::Status error, int status);
std::optional<int> ExitStatusOf(const absl::Status& error);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_TIER_H_
