// Runs a pipeline's steps on this machine, each under a supervisor of its own.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_LOCAL_EXECUTOR_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_LOCAL_EXECUTOR_H_

#include <memory>

#include "sandbox-launcher/pipeline/executor.h"
#include "sandbox-launcher/pipeline/runner.h"

namespace picket {

// Fails where a step's tier is not available.
absl::StatusOr<std::unique_ptr<StepExecutor>> MakeLocalExecutor(const Pipeline& pipeline,
                                                                const Caller& caller,
                                                                const PipelineOptions& options);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_LOCAL_EXECUTOR_H_
