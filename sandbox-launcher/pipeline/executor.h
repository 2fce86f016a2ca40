// Where a pipeline's steps run, and their outputs are kept.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_EXECUTOR_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_EXECUTOR_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "audit/trail/run_result.h"
#include "sandbox-launcher/pipeline/plan.h"

namespace picket {

// What a step gets from those that it needs.
struct StepInputs {
  Json outputs = Json::object();  // by step
  std::vector<std::string> marks;
};

inline constexpr const char* kStepInputs = "/run/picket/in";
inline constexpr const char* kStepOutput = "/run/picket/out";
// A range that no distribution assigns.
inline constexpr uid_t kFirstStepUser = 61000;

class StepExecutor {
 public:
  virtual ~StepExecutor() = default;

  // As in "running as X on the process tier".
  virtual std::string Describe(const Step& step) const = 0;
  virtual std::string OutputFolderOf(const Step& step) const = 0;

  // The note of the step's last run, if its output still has its digest. Otherwise null.
  virtual Json FindNote(const Step& step) = 0;
  // Clears away the last run's output.
  virtual absl::Status Prepare(const Step& step) = 0;
  // In a process of its own, whose stdout and stderr are the step's, and which SIGTERM interrupts.
  // Seals the output if the step succeeds.
  virtual RunResult Run(const Step& step, const StepInputs& inputs) = 0;
  // With a null note, the step has failed, and nothing of it is kept.
  virtual void Finish(const Step& step, const Json& note) = 0;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_EXECUTOR_H_
