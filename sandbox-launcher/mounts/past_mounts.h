// Compares what a trail's sandbox had mounted with this host's files, for `picket why`.
#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_PAST_MOUNTS_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_PAST_MOUNTS_H_

#include <optional>
#include <string>

#include "audit/analysis/failures.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

class PastMounts : public HostView {
 public:
  explicit PastMounts(const Caller& caller) : caller_(caller) {}

  void Begin(const StartRecord& start) override;
  bool Hides(const std::string& path) const override;
  std::string WritableMountFor(const std::string& path) const override;

 private:
  const Caller& caller_;
  std::optional<MountPlan> mount_plan_;  // empty for a pod, or a trail of another host
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_PAST_MOUNTS_H_
