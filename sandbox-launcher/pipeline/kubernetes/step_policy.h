// A step's policy as a pod can have it.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_STEP_POLICY_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_STEP_POLICY_H_

#include "sandbox-launcher/pipeline/executor.h"

namespace picket {

// Where a step's pod has the program that holds its command back, and the file that releases it.
inline constexpr const char* kGateProgram = "/run/picket/bin/picket-gate";
inline constexpr const char* kGateFolder = "/run/picket/gate";

// Fails for whatever a pod cannot honour.
absl::Status CheckStepForPod(const Step& step);

// The `spec` of its PicketStep.
absl::StatusOr<Json> SpecOfStep(const Step& step, const StepInputs& inputs);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_STEP_POLICY_H_
