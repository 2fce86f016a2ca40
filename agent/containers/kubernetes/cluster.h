// This node's pods, as Kubernetes has them, and the events that tell their owners what Picket did.
#ifndef PICKET_AGENT_CONTAINERS_KUBERNETES_CLUSTER_H_
#define PICKET_AGENT_CONTAINERS_KUBERNETES_CLUSTER_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "agent/containers/container.h"
#include "agent/containers/kubernetes/api_writer.h"
#include "agent/containers/kubernetes/resource_watch.h"
#include "agent/watched_sandbox.h"

namespace picket {

struct Pod {
  struct Member {
    std::string id;
    std::string name;
    std::string image;
    bool running = false;
    absl::Time started;
  };

  PodName name;
  std::string uid;
  Labels labels;
  std::vector<Member> containers;  // init and ephemeral ones too
};

class Cluster {
 public:
  Cluster(const Node& node, const KubernetesConfig& config, const std::function<void()>& on_change);

  bool has_listed() const { return watch_.has_listed(); }
  // The pods on this node, keyed by NAMESPACE/NAME.
  const std::map<std::string, Pod>& pods() const { return pods_; }
  // Returns the pod of that name, or null if there is none or the cgroup is not that pod's.
  const Pod* Find(const PodName& name, const std::string& cgroup) const;

  // Queues a Kubernetes event on the container's pod, which `kubectl describe pod` shows.
  void Report(const Container& container, const std::string& reason, const std::string& message);
  // Adds these fields to what the container's step says of its pod, for the pipeline's command.
  void ReportStep(const Container& container, Json fields);

 private:
  ResourceWatch::Spec WatchOfPods(const Node& node, const std::function<void()>& on_change);

  const KubernetesConfig& config_;
  std::map<std::string, Pod> pods_;
  ApiWriter events_;
  ApiWriter steps_;
  ResourceWatch watch_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_KUBERNETES_CLUSTER_H_
