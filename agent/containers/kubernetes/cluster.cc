#include "agent/containers/kubernetes/cluster.h"

#include "absl/time/clock.h"
#include "agent/containers/kubernetes/policy_resource.h"

namespace picket {

namespace {

Pod ParsePod(const Json& object) {
  const Json& metadata = FieldOf(object, "metadata");
  Pod pod{{TextOf(metadata, "namespace"), TextOf(metadata, "name")},
          TextOf(metadata, "uid"),
          LabelsOf(FieldOf(metadata, "labels"))};
  for (const char* list :
       {"initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"}) {
    for (const Json& status : FieldOf(FieldOf(object, "status"), list)) {
      const std::string id = TextOf(status, "containerID");
      const Json& state = FieldOf(status, "state");
      const Json& phase = FieldOf(state, state.contains("running") ? "running" : "terminated");
      if (id.empty() || phase.is_null()) continue;
      Pod::Member& member = pod.containers.emplace_back(
          Pod::Member{id.substr(id.rfind('/') + 1), TextOf(status, "name"), TextOf(status, "image"),
                      state.contains("running")});
      absl::ParseTime(absl::RFC3339_full, TextOf(phase, "startedAt"), &member.started, nullptr);
    }
  }
  return pod;
}

}  // namespace

Cluster::Cluster(const Node& node, const KubernetesConfig& config,
                 const std::function<void()>& on_change)
    : config_(config),
      events_(node, config),
      steps_(node, config),
      watch_(node.loop, config, WatchOfPods(node, on_change)) {}

ResourceWatch::Spec Cluster::WatchOfPods(const Node& node, const std::function<void()>& on_change) {
  const auto put = [this](const Json& object, bool is_deleted) {
    Pod pod = ParsePod(object);
    if (const std::string key = pod.name.ToString(); is_deleted) {
      pods_.erase(key);
    } else {
      pods_[key] = std::move(pod);
    }
  };
  return {.path = "/api/v1/pods?pretty=false&fieldSelector=spec.nodeName%3D" + config_.node,
          .noun = "pods",
          .on_list =
              [this, put, on_change](const Json& items) {
                pods_.clear();
                for (const Json& item : items) put(item, false);
                on_change();
              },
          .on_event =
              [put, on_change](const Json& object, bool is_deleted) {
                put(object, is_deleted);
                on_change();
              },
          .on_reachable = std::bind_front(&Metrics::SetClusterReachable, &node.metrics)};
}

const Pod* Cluster::Find(const PodName& name, const std::string& cgroup) const {
  const auto pod = pods_.find(name.ToString());
  return pod != pods_.end() && IsCgroupOfPod(cgroup, pod->second.uid) ? &pod->second : nullptr;
}

void Cluster::Report(const Container& container, const std::string& reason,
                     const std::string& message) {
  constexpr size_t kMostWaiting = 1000;
  constexpr size_t kLongestMessage = 1000;
  if (container.pod.name.empty()) return;
  // A workload decides how many denials there are, and they must not crowd out a kill.
  const bool routine = reason == "Denied" || reason == "Alert";
  const Pod* known = Find(container.pod, container.cgroup);
  const std::string now = absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone());
  Json event = {
      {"metadata", {{"generateName", "picket-"}, {"namespace", container.pod.space}}},
      {"involvedObject",
       {{"apiVersion", "v1"},
        {"kind", "Pod"},
        {"namespace", container.pod.space},
        {"name", container.pod.name},
        {"uid", known != nullptr ? known->uid : container.uid}}},
      {"type", "Warning"},
      {"reason", "Picket" + reason},
      {"message",
       absl::StrCat("Container ", container.name, ": ", message).substr(0, kLongestMessage)},
      {"source", {{"component", "picket"}, {"host", config_.node}}},
      {"firstTimestamp", now},
      {"lastTimestamp", now},
      {"count", 1}};
  events_.Send({.path = absl::StrCat("/api/v1/namespaces/", container.pod.space, "/events"),
                .permission = "create events",
                .body = std::move(event)},
               routine ? kMostWaiting / 10 : kMostWaiting);
}

void Cluster::ReportStep(const Container& container, Json fields) {
  constexpr size_t kMostWaiting = 1000;
  fields.update({{"node", config_.node}, {"sandbox", container.SandboxId()}});
  Json patch;
  patch["status"]["pods"][container.uid] = std::move(fields);
  steps_.Send(
      {.path = PathOfResource(kStepResource, container.pod.space, container.step) + "/status",
       .permission = "patch picketsteps/status",
       .body = std::move(patch),
       .is_patch = true},
      kMostWaiting);
}

}  // namespace picket
