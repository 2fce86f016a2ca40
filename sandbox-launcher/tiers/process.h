// The process tier: namespaces made directly, with no runtime to start.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_PROCESS_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_PROCESS_H_

#include "sandbox-launcher/tiers/tier.h"

namespace picket {

class ProcessTier : public Tier {
 public:
  absl::Status CheckAvailable(const Caller& caller) const override;
  absl::Status StartInit(const TierRequest& request) override;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_PROCESS_H_
