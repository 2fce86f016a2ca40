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

void Cluster::GetPods(const std::string& verb, const std::string& query,
                      std::function<void(const Json&)> on_object, std::function<void()> then) {
  const auto on_end = [this, verb, then = std::move(then)](const HttpClient::Result& result) {
    // 410 Gone says that the watch's resource version is too old, which the next list mends.
    const bool worked = result.outcome.ok() || (verb == "watch" && result.status == 410);
    node_.metrics.SetClusterReachable(worked);
    if (worked) return then();
    spdlog::warn("cannot follow this node's pods: {}", std::string(result.outcome.message()));
    backoff_ = std::clamp(2 * backoff_, absl::Milliseconds(500), absl::Seconds(30));
    node_.loop.After(std::max(backoff_, result.retry_after), [this] { List(); });
  };
  auto request = ApiRequest::Start(
      node_.loop, config_,
      {.path = absl::StrCat("/api/v1/pods?pretty=false&fieldSelector=spec.nodeName%3D",
                            config_.node, query),
       .permission = verb + " pods",
       .on_object = std::move(on_object),
       .on_end = on_end});
  if (!request.ok()) return on_end({request.status()});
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
    backoff_ = absl::ZeroDuration();
    on_change_();
  };
  GetPods("list", "", on_list, [this, version] { Watch(*version); });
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
  // The server also ends a watch after an ERROR event, such as a 410 within the stream.
  GetPods("watch", "&watch=true&timeoutSeconds=600&resourceVersion=" + version, on_event,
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
  const auto on_end = [this, tries](const HttpClient::Result& result) {
    // A 401 is worth another try, which reads the token again.
    if ((result.IsTransient() || result.status == 401) && tries + 1 < kTries)
      return node_.loop.After(std::max(result.retry_after, absl::Milliseconds(250 << tries)),
                              [this, tries] { PostNext(tries + 1); });
    if (!result.outcome.ok()) {
      spdlog::warn("cannot post an event: {}", std::string(result.outcome.message()));
      node_.metrics.CountDropped("kubernetes", 1);
    }
    events_.pop_front();
    PostNext(0);
  };
  const Json& event = events_.front();
  auto request =
      ApiRequest::Start(node_.loop, config_,
                        {.path = absl::StrCat("/api/v1/namespaces/",
                                              TextOf(event["metadata"], "namespace"), "/events"),
                         .permission = "create events",
                         .body = event,
                         .on_end = on_end});
  if (!request.ok()) return on_end({request.status()});
  posting_ = *std::move(request);
}

}  // namespace picket
