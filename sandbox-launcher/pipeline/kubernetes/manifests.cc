#include "sandbox-launcher/pipeline/kubernetes/manifests.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include <cmath>

#include "policy/kubernetes_names.h"
#include "sandbox-launcher/pipeline/kubernetes/step_policy.h"

namespace picket {

namespace {

constexpr const char* kPodWorkspace = "/workspace";
constexpr const char* kPodHome = "/home/picket";

// It meets the Pod Security Standard `restricted`. All pods have one user, so that the volume's pod
// can read what steps write; their mounts keep them apart.
Json RestrictedPodSpec(const std::string& claim, Json container) {
  container["name"] = kPipelineContainer;
  container["securityContext"] = {{"allowPrivilegeEscalation", false},
                                  {"readOnlyRootFilesystem", true},
                                  {"capabilities", {{"drop", Json::array({"ALL"})}}}};
  return {{"restartPolicy", "Never"},
          {"automountServiceAccountToken", false},
          {"enableServiceLinks", false},
          {"terminationGracePeriodSeconds", 1},
          {"securityContext",
           {{"runAsNonRoot", true},
            {"runAsUser", kFirstStepUser},
            {"runAsGroup", kFirstStepUser},
            {"fsGroup", kFirstStepUser},
            {"fsGroupChangePolicy", "OnRootMismatch"},
            {"seccompProfile", {{"type", "RuntimeDefault"}}}}},
          {"containers", Json::array({std::move(container)})},
          {"volumes",
           Json::array({{{"name", "volume"}, {"persistentVolumeClaim", {{"claimName", claim}}}}})}};
}

Json MountsOfStep(const Step& step, const std::string& folder) {
  Json mounts = Json::array({{{"name", "gate"}, {"mountPath", kGateFolder}, {"readOnly", true}},
                             {{"name", "tmp"}, {"mountPath", "/tmp"}},
                             {{"name", "home"}, {"mountPath", kPodHome}}});
  const auto add = [&](const std::string& part, const std::string& path, bool is_read_only) {
    mounts.push_back({{"name", "volume"},
                      {"subPath", absl::StrCat(folder, "/", part)},
                      {"mountPath", path},
                      {"readOnly", is_read_only}});
  };
  add("bin", "/run/picket/bin", true);
  add("workspace", kPodWorkspace, true);
  add(absl::StrCat("steps/", step.name, "/raw"), kStepOutput, false);
  for (const std::string& need : step.needs)
    add(absl::StrCat("steps/", need, "/sealed"), absl::StrCat(kStepInputs, "/", need), true);
  return mounts;
}

Json ContainerOfStep(const Step& step, const std::string& job, const std::string& folder) {
  Json container = {{"image", step.policy.image.value_or(Value()).text},
                    {"command", Json::array({kGateProgram, absl::StrCat(kGateFolder, "/open")})},
                    {"workingDir", kPodWorkspace},
                    {"volumeMounts", MountsOfStep(step, folder)}};
  // Kubernetes would expand $(NAME) in these.
  for (const std::string& word : step.command)
    container["args"].push_back(absl::StrReplaceAll(word, {{"$", "$$"}}));
  container["env"] = {{{"name", "PICKET_IN"}, {"value", kStepInputs}},
                      {{"name", "PICKET_OUT"}, {"value", kStepOutput}}};
  if (std::ranges::count(step.policy.env, "HOME", &EnvRequest::name) == 0)
    container["env"].push_back({{"name", "HOME"}, {"value", kPodHome}});
  if (!step.policy.env.empty()) container["envFrom"].push_back({{"secretRef", {{"name", job}}}});
  const Limits& limits = step.policy.limits;
  if (limits.memory) container["resources"]["limits"]["memory"] = absl::StrCat(*limits.memory);
  if (limits.cpus)
    container["resources"]["limits"]["cpu"] = absl::StrCat(std::lround(*limits.cpus * 1000), "m");
  return container;
}

}  // namespace

Json PipelineManifests::Claim(int64_t bytes) const {
  return {{"apiVersion", "v1"},
          {"kind", "PersistentVolumeClaim"},
          {"metadata", {{"name", claim}}},
          {"spec",
           {{"accessModes", Json::array({"ReadWriteOnce"})},
            {"resources", {{"requests", {{"storage", absl::StrCat(bytes)}}}}}}}};
}

Json PipelineManifests::VolumePod(const std::string& image, const std::string& host) const {
  Json container = {
      {"image", image},
      {"command", Json::array({"sleep", "infinity"})},
      {"resources",
       {{"requests", {{"cpu", "50m"}, {"memory", "64Mi"}}},
        {"limits", {{"cpu", "1"}, {"memory", "512Mi"}}}}},
      {"volumeMounts", Json::array({{{"name", "volume"}, {"mountPath", kVolumeMount}}})}};
  return {{"apiVersion", "v1"},
          {"kind", "Pod"},
          {"metadata", {{"name", name}, {"annotations", {{kHostAnnotation, host}}}}},
          {"spec", RestrictedPodSpec(claim, std::move(container))}};
}

Json PipelineManifests::Metadata(const std::string& job) const {
  Json metadata = {{"name", job}, {"labels", {{kStepLabel, job}}}};
  if (!owner.empty())
    metadata["ownerReferences"].push_back(
        {{"apiVersion", "v1"}, {"kind", "Pod"}, {"name", name}, {"uid", owner}});
  return metadata;
}

Json PipelineManifests::StepPod(const Step& step, const std::string& job) const {
  Json spec = RestrictedPodSpec(claim, ContainerOfStep(step, job, name));
  for (const char* scratch : {"tmp", "home"})
    spec["volumes"].push_back({{"name", scratch}, {"emptyDir", Json::object()}});
  const Json release = {
      {"path", "open"},
      {"fieldRef",
       {{"fieldPath", absl::StrCat("metadata.annotations['", kReleaseAnnotation, "']")}}}};
  spec["volumes"].push_back(
      {{"name", "gate"}, {"downwardAPI", {{"items", Json::array({release})}}}});
  if (const auto found = runtime_classes.find(NameIn(kTierNames, step.policy.tier));
      found != runtime_classes.end())
    spec["runtimeClassName"] = found->second;
  if (!node.empty()) {
    const Json term = {{"matchFields", Json::array({{{"key", "metadata.name"},
                                                     {"operator", "In"},
                                                     {"values", Json::array({node})}}})}};
    spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        ["nodeSelectorTerms"]
            .push_back(term);
  }
  return {{"apiVersion", "v1"},
          {"kind", "Pod"},
          {"metadata", Metadata(job)},
          {"spec", std::move(spec)}};
}

Json PipelineManifests::Job(const Step& step, const std::string& job) const {
  Json pod = StepPod(step, job);
  Json spec = {
      {"backoffLimit", 0},
      {"template", {{"metadata", {{"labels", pod["metadata"]["labels"]}}}, {"spec", pod["spec"]}}}};
  // The command ends the step on time. This is for when that has died, and allows for a slow start.
  if (const auto& timeout = step.policy.limits.timeout)
    spec["activeDeadlineSeconds"] = absl::ToInt64Seconds(*timeout + absl::Minutes(15));
  return {{"apiVersion", "batch/v1"},
          {"kind", "Job"},
          {"metadata", Metadata(job)},
          {"spec", std::move(spec)}};
}

Json PipelineManifests::Secret(const std::string& job,
                               const std::map<std::string, std::string>& variables) const {
  Json secret = {{"apiVersion", "v1"}, {"kind", "Secret"}, {"metadata", Metadata(job)}};
  for (const auto& [variable, value] : variables)
    secret["data"][variable] = absl::Base64Escape(value);
  return secret;
}

Json PipelineManifests::NetworkPolicy(const std::string& job) const {
  return {{"apiVersion", "networking.k8s.io/v1"},
          {"kind", "NetworkPolicy"},
          {"metadata", Metadata(job)},
          {"spec",
           {{"podSelector", {{"matchLabels", {{kStepLabel, job}}}}},
            {"policyTypes", Json::array({"Ingress"})}}}};
}

Json PipelineManifests::PicketStep(const std::string& job, Json spec) const {
  return {{"apiVersion", kResourceApiVersion},
          {"kind", "PicketStep"},
          {"metadata", Metadata(job)},
          {"spec", std::move(spec)}};
}

}  // namespace picket
