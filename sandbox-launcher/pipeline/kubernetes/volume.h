// A pipeline's volume, which a pod keeps within reach for as long as the pipeline runs.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_VOLUME_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_VOLUME_H_

#include <optional>
#include <string>

#include "sandbox-launcher/pipeline/kubernetes/kubectl.h"
#include "sandbox-launcher/pipeline/kubernetes/manifests.h"

namespace picket {

class PipelineVolume {
 public:
  PipelineVolume(const Kubectl& kubectl, PipelineManifests& manifests)
      : kubectl_(kubectl), manifests_(manifests) {}
  // Removes the pod, and with it the steps' objects. The claim stays.
  ~PipelineVolume();

  // Starts the pod, and notes it in the manifests. With `claim_bytes`, makes a missing claim.
  absl::Status Open(const std::string& image, std::optional<int64_t> claim_bytes);
  absl::Status Fill(const std::string& workspace, bool resumes) const;
  // One of RunVolumeCommand's operations.
  absl::StatusOr<Json> Call(const std::string& operation, const Step& step,
                            const Json& input = {}) const;
  // Into `path`, which must not exist.
  absl::Status Download(const Step& step, const std::string& path) const;

 private:
  absl::Status RemoveEarlierPod(const std::string& host) const;
  absl::StatusOr<Json> AwaitPod() const;
  std::vector<std::string> Command(const std::string& operation, const std::string& step) const;

  const Kubectl& kubectl_;
  PipelineManifests& manifests_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_VOLUME_H_
