// Makes a step's output safe to hand on.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_SEAL_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_SEAL_H_

#include <string>

#include "base/json.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/pipeline/plan.h"

namespace picket {

// Copies plain files and folders from `raw` into the empty folder `sealed`, read-only and not
// executable, and fails on anything else. Returns `digest`, `files` and `bytes`.
absl::StatusOr<Json> Seal(const std::string& raw, const std::string& sealed,
                          const OutputLimits& limits, const Caller& owner);

// That digest, of a sealed folder as it is now.
absl::StatusOr<std::string> DigestOfOutput(const std::string& sealed);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_SEAL_H_
