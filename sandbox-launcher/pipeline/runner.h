// Runs the steps of a pipeline in the order of their needs, and reports on them.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_RUNNER_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_RUNNER_H_

#include <vector>

#include "policy/network_options.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/pipeline/executor.h"

namespace picket {

struct PipelineOptions {
  bool resume = false;
  bool quiet = false;
  bool output_to_stderr = false;
  bool allows_emulation = false;
  NetworkOptions network;
};

// Returns a row for each step: `step` and `state` (done, reused, failed or skipped), with its run's
// result, its `output` and, unless it succeeded, `why`.
absl::StatusOr<std::vector<Json>> RunPipeline(const Pipeline& pipeline, const Caller& caller,
                                              const PipelineOptions& options,
                                              StepExecutor& executor);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_RUNNER_H_
