// Runs a pipeline's steps as Kubernetes Jobs.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_JOB_EXECUTOR_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_JOB_EXECUTOR_H_

#include <map>
#include <memory>
#include <string>

#include "sandbox-launcher/pipeline/executor.h"
#include "sandbox-launcher/pipeline/kubernetes/volume.h"
#include "sandbox-launcher/pipeline/runner.h"

namespace picket {

struct JobOptions {
  std::string context;
  std::string space;
  std::string image;  // of the steps that name none
  std::string picket_image;
  std::string claim;
  std::string download;  // a folder
  std::map<std::string, std::string> runtime_classes = {
      {"gvisor", "gvisor-picket-offline"}};  // by tier
};

class JobExecutor : public StepExecutor {
 public:
  // Gives the steps their image. Fails, before any of them starts, where one could not run.
  static absl::StatusOr<std::unique_ptr<JobExecutor>> Create(Pipeline& pipeline,
                                                             const Caller& caller,
                                                             const JobOptions& options,
                                                             bool resumes);

  // Copies the step's output to the folder of the options, and returns where it is.
  absl::StatusOr<std::string> Download(const Step& step, const std::string& digest) const;

  std::string Describe(const Step& step) const override;
  std::string OutputFolderOf(const Step& step) const override;
  Json FindNote(const Step& step) override;
  absl::Status Prepare(const Step& step) override;
  RunResult Run(const Step& step, const StepInputs& inputs) override;
  void Finish(const Step& step, const Json& note) override;

 private:
  JobExecutor(const Pipeline& pipeline, const Caller& caller, const JobOptions& options);

  std::string JobOf(const Step& step) const;
  absl::StatusOr<Json> ObjectsOf(const Step& step, const StepInputs& inputs) const;
  absl::Status TryObjects() const;
  absl::StatusOr<std::string> FindPicketImage() const;
  absl::Status SealOutput(const Step& step, const std::vector<std::string>& marks,
                          RunResult& result) const;

  const Pipeline& pipeline_;
  const Caller& caller_;
  const JobOptions& options_;
  const std::string token_;
  Fd lock_;
  Kubectl kubectl_;
  PipelineManifests manifests_;
  PipelineVolume volume_{kubectl_, manifests_};
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_JOB_EXECUTOR_H_
