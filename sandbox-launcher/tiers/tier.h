// A way of isolating a workload.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_TIER_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_TIER_H_

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string>

#include "base/status.h"
#include "policy/model.h"
#include "sandbox-launcher/cgroup.h"
#include "sandbox-launcher/view.h"

namespace picket {

struct TierRequest {
  const View& view;
  const Cgroup& cgroup;
  std::string stage;  // a folder to mount over
  int control = -1;   // for init, as kInitControlFd
  int errors = -1;    // takes the text of a failure
};

class Tier {
 public:
  virtual ~Tier() = default;

  // Fails, saying how to get it, where this host lacks the tier.
  virtual absl::Status CheckAvailable() const = 0;

  // Gets init going in the cgroup, as a child of this process, without privileges. Init then
  // reports over its socket. If it never does, `errors` says why.
  virtual absl::Status StartInit(const TierRequest& request) const = 0;
};

std::unique_ptr<Tier> MakeTier(TierName name);
std::unique_ptr<Tier> MakeProcessTier();
std::unique_ptr<Tier> MakeContainerTier();

// Runs `body`, which ends by an exec, in a child with new namespaces, in the cgroup at `cgroup_fd`
// if that is given. The child dies with this process. Call it before starting any thread.
absl::StatusOr<pid_t> Spawn(uint64_t namespaces, int cgroup_fd, const TierRequest& request,
                            const std::function<absl::Status()>& body);

// In that child: leaves only the descriptors that init expects, and executes the program.
absl::Status ExecWithControl(const TierRequest& request, const std::string& program,
                             const std::vector<std::string>& arguments);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_TIER_H_
