// Follows one collection of the API server: a list, then a watch from that version on.
#ifndef PICKET_AGENT_CONTAINERS_KUBERNETES_RESOURCE_WATCH_H_
#define PICKET_AGENT_CONTAINERS_KUBERNETES_RESOURCE_WATCH_H_

#include <functional>
#include <memory>
#include <string>

#include "agent/containers/kubernetes/api_server.h"

namespace picket {

class ResourceWatch {
 public:
  struct Spec {
    std::string path;  // with its query begun
    std::string noun;  // as RBAC has it
    std::function<void(const Json& items)> on_list;
    std::function<void(const Json& object, bool is_deleted)> on_event;
    std::function<void(bool)> on_reachable = [](bool) {};
  };

  ResourceWatch(EventLoop& loop, const KubernetesConfig& config, Spec spec);
  ResourceWatch(const ResourceWatch&) = delete;

  bool has_listed() const { return has_listed_; }

 private:
  void List();
  void Watch();
  // After a complete response it watches on. After a failure it waits, and lists again.
  void Get(const std::string& verb, const std::string& query,
           std::function<void(const Json&)> on_object);

  EventLoop& loop_;
  const KubernetesConfig& config_;
  Spec spec_;
  std::unique_ptr<ApiRequest> request_;
  // With a version, the API server answers from its cache, and not from etcd.
  std::string version_ = "0";
  bool has_listed_ = false;
  bool has_expired_ = false;
  absl::Duration backoff_;  // the last wait after a failure
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_KUBERNETES_RESOURCE_WATCH_H_
