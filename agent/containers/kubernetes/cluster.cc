#include "agent/containers/kubernetes/cluster.h"

#include <spdlog/spdlog.h>

#include "absl/time/clock.h"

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

Cluster::Cluster(const Node& node, const KubernetesConfig& config, std::function<void()> on_change)
    : node_(node), config_(config), on_change_(std::move(on_change)) {
  node_.metrics.CountDropped("kubernetes", 0);
  List();
}

const Pod* Cluster::Find(const PodName& name, const std::string& cgroup) const {
  const auto pod = pods_.find(name.ToString());
  return pod != pods_.end() && IsCgroupOfPod(cgroup, pod->second.uid) ? &pod->second : nullptr;
}

// After a failure, it begins again with a list.
void Cluster::Get(const std::string& query, std::function<void(const Json&)> on_object,
                  std::function<void()> then) {
  const auto on_end = [this, then = std::move(then)](const absl::Status& ended) {
    node_.metrics.SetClusterReachable(ended.ok());
    if (ended.ok()) return then();
    spdlog::warn("cannot follow this node's pods: {}", std::string(ended.message()));
    pause_ = std::clamp(2 * pause_, absl::Milliseconds(500), absl::Seconds(30));
    node_.loop.After(pause_, [this] { List(); });
  };
  auto request = ApiRequest::Start(
      node_.loop, config_,
      absl::StrCat("/api/v1/pods?pretty=false&fieldSelector=spec.nodeName%3D", config_.node, query),
      nullptr, {std::move(on_object), on_end});
  if (!request.ok()) return on_end(request.status());
  reading_ = *std::move(request);
}

void Cluster::List() {
  const auto version = std::make_shared<std::string>();
  const auto on_list = [this, version](const Json& list) {
    if (!list.contains("items")) return;
    pods_.clear();
    for (const Json& item : list["items"]) {
      Pod pod = ParsePod(item);
      pods_[pod.name.ToString()] = std::move(pod);
    }
    *version = TextOf(FieldOf(list, "metadata"), "resourceVersion");
    has_listed_ = true;
    pause_ = absl::ZeroDuration();
    on_change_();
  };
  Get("", on_list, [this, version] { Watch(*version); });
}

void Cluster::Watch(const std::string& version) {
  const auto on_event = [this](const Json& event) {
    const std::string type = TextOf(event, "type");
    if (type != "ADDED" && type != "MODIFIED" && type != "DELETED") return;
    Pod pod = ParsePod(FieldOf(event, "object"));
    if (const std::string key = pod.name.ToString(); type == "DELETED") {
      pods_.erase(key);
    } else {
      pods_[key] = std::move(pod);
    }
    on_change_();
  };
  Get("&watch=true&timeoutSeconds=600&resourceVersion=" + version, on_event,
      [this] { node_.loop.After(absl::Milliseconds(500), [this] { List(); }); });
}

void Cluster::Report(const Container& container, const std::string& reason,
                     const std::string& message) {
  constexpr size_t kMostWaiting = 1000;
  constexpr size_t kLongestMessage = 1000;
  if (container.pod.name.empty()) return;
  // A workload decides how many denials there are, and they must not crowd out a kill.
  const bool routine = reason == "Denied" || reason == "Alert";
  if (events_.size() >= (routine ? kMostWaiting / 10 : kMostWaiting))
    return node_.metrics.CountDropped("kubernetes", 1);
  const Pod* known = Find(container.pod, container.cgroup);
  const std::string now = absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone());
  events_.push_back(
      {{"metadata", {{"generateName", "picket-"}, {"namespace", container.pod.space}}},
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
       {"count", 1}});
  if (events_.size() == 1) PostNext(0);
}

void Cluster::PostNext(int tries) {
  constexpr int kTries = 5;
  if (events_.empty()) return;
  const auto on_end = [this, tries](const absl::Status& posted) {
    if (!posted.ok() && tries + 1 < kTries)
      return node_.loop.After(absl::Milliseconds(250 << tries),
                              [this, tries] { PostNext(tries + 1); });
    if (!posted.ok()) {
      spdlog::warn("cannot post an event: {}", std::string(posted.message()));
      node_.metrics.CountDropped("kubernetes", 1);
    }
    events_.pop_front();
    PostNext(0);
  };
  const Json& event = events_.front();
  auto request = ApiRequest::Start(
      node_.loop, config_,
      absl::StrCat("/api/v1/namespaces/", TextOf(event["metadata"], "namespace"), "/events"), event,
      {.on_end = on_end});
  if (!request.ok()) return on_end(request.status());
  posting_ = *std::move(request);
}

}  // namespace picket
