// The objects of one run of a pipeline on Kubernetes.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_MANIFESTS_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_MANIFESTS_H_

#include <map>
#include <string>

#include "sandbox-launcher/pipeline/executor.h"

namespace picket {

// The name of the one container of each pod.
inline constexpr const char* kPipelineContainer = "main";
// Setting it on a step's pod releases the step's command.
inline constexpr const char* kReleaseAnnotation = "picket.dev/guarded";
inline constexpr const char* kHostAnnotation = "picket.dev/host";
// Where the volume's pod has the claim.
inline constexpr const char* kVolumeMount = "/volume";

struct PipelineManifests {
  Json Claim(int64_t bytes) const;
  // The pod that fills the volume and seals outputs. It owns the steps' objects.
  Json VolumePod(const std::string& image, const std::string& host) const;

  // `job` names each of a step's objects.
  Json StepPod(const Step& step, const std::string& job) const;
  Json Job(const Step& step, const std::string& job) const;
  Json Secret(const std::string& job, const std::map<std::string, std::string>& variables) const;
  Json PicketStep(const std::string& job, Json spec) const;
  // Refuses connections into the step's pod, over which it could send whatever its egress.
  Json NetworkPolicy(const std::string& job) const;

  std::string name;  // of the volume's pod, and of the pipeline's folder on the volume
  std::string claim;
  std::map<std::string, std::string> runtime_classes;  // by tier
  std::string owner;                                   // the UID of the volume's pod
  std::string node;  // that pod's, where no other can mount the claim

 private:
  Json Metadata(const std::string& job) const;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_MANIFESTS_H_
