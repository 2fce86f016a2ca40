// Requests to the Kubernetes API server. Each runs on a thread of its own and reports to the main
// loop, which must never wait.
#ifndef PICKET_AGENT_CONTAINERS_KUBERNETES_API_SERVER_H_
#define PICKET_AGENT_CONTAINERS_KUBERNETES_API_SERVER_H_

#include <functional>
#include <future>
#include <memory>
#include <string>

#include "agent/api/config.h"
#include "agent/http_client.h"
#include "base/event_loop.h"
#include "base/json.h"

namespace picket {

class ApiRequest {
 public:
  struct Spec {
    std::string path;
    std::string permission;  // the verb and resource that RBAC must grant, as in "list pods"
    Json body;               // with a body the request is a POST, or else a merge patch
    bool is_patch = false;
    // Is called for each line of a successful response.
    std::function<void(const Json&)> on_object = [](const Json&) {};
    // Is called last, and may destroy the request.
    std::function<void(const HttpClient::Result&)> on_end;
  };

  // Reads the service account's token for each request, since the kubelet renews it.
  static absl::StatusOr<std::unique_ptr<ApiRequest>> Start(EventLoop& loop,
                                                           const KubernetesConfig& config,
                                                           Spec spec);
  // The same, but waits for the one object that comes back. It is not for the agent's main loop.
  static absl::StatusOr<Json> Call(const KubernetesConfig& config, const Spec& spec);
  // Does not wait. The thread of an unfinished request ends at its next data or its timeout.
  ~ApiRequest() { loop_.Forget(response_.get()); }

 private:
  ApiRequest(EventLoop& loop, Spec spec) : loop_(loop), spec_(std::move(spec)) {}
  void Read();

  EventLoop& loop_;
  Spec spec_;
  Fd response_;  // the thread writes the body here, and closes it once `result_` is ready
  std::future<HttpClient::Result> result_;
  std::string line_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_KUBERNETES_API_SERVER_H_
