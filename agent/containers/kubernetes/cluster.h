// This node's pods, as Kubernetes has them, and the events that tell their owners what Picket did.
#ifndef PICKET_AGENT_CONTAINERS_KUBERNETES_CLUSTER_H_
#define PICKET_AGENT_CONTAINERS_KUBERNETES_CLUSTER_H_

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/containers/container.h"
#include "agent/containers/kubernetes/api_server.h"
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
  Cluster(const Node& node, const KubernetesConfig& config, std::function<void()> on_change);

  bool has_listed() const { return has_listed_; }
  // The pods on this node, keyed by NAMESPACE/NAME.
  const std::map<std::string, Pod>& pods() const { return pods_; }
  // Returns the pod of that name, or null if there is none or the cgroup is not that pod's.
  const Pod* Find(const PodName& name, const std::string& cgroup) const;

  // Queues a Kubernetes event on the container's pod, which `kubectl describe pod` shows.
  void Report(const Container& container, const std::string& reason, const std::string& message);

 private:
  void List();
  void Watch(const std::string& version);
  // Calls `then` after a complete response. After a failure it waits, and lists the pods again.
  void GetPods(const std::string& verb, const std::string& query,
               std::function<void(const Json&)> on_object, std::function<void()> then);
  void PostNext(int tries);

  Node node_;
  const KubernetesConfig& config_;
  std::function<void()> on_change_;
  std::unique_ptr<ApiRequest> reading_;
  std::unique_ptr<ApiRequest> posting_;
  std::map<std::string, Pod> pods_;
  bool has_listed_ = false;
  absl::Duration backoff_;  // the last wait after a failed list or watch
  std::deque<Json> events_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_KUBERNETES_CLUSTER_H_
