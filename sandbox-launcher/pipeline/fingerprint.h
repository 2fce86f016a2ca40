// Tells whether a step is still the one that has run before.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_FINGERPRINT_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_FINGERPRINT_H_

#include <string>

#include "base/json.h"
#include "sandbox-launcher/pipeline/plan.h"

namespace picket {

// Of all that the pipeline's files say of the step, and of what it is given.
std::string FingerprintOf(const Step& step, const Json& inputs);

// Also where an upgrade has since changed what a built-in rule matches, as the run's `trail` shows.
bool HasFingerprint(const Step& step, const Json& inputs, const std::string& fingerprint,
                    const std::string& trail);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_FINGERPRINT_H_
