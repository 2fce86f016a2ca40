// Requests to Kubernetes, each by a curl of its own: linking an HTTP client would slow every start,
// and the main loop must never wait.
#ifndef PICKET_AGENT_CONTAINERS_KUBERNETES_API_SERVER_H_
#define PICKET_AGENT_CONTAINERS_KUBERNETES_API_SERVER_H_

#include <functional>
#include <memory>
#include <string>

#include "agent/api/config.h"
#include "base/event_loop.h"
#include "base/json.h"

namespace picket {

class ApiRequest {
 public:
  struct Handlers {
    std::function<void(const Json&)> on_object = [](const Json&) {};  // for each line of the answer
    std::function<void(absl::Status)> on_end;                         // may destroy the request
  };

  // With a `body`, it is a POST.
  static absl::StatusOr<std::unique_ptr<ApiRequest>> Start(EventLoop& loop,
                                                           const KubernetesConfig& config,
                                                           const std::string& path,
                                                           const Json& body, Handlers handlers);
  ~ApiRequest();

 private:
  ApiRequest(EventLoop& loop, Handlers handlers) : loop_(loop), handlers_(std::move(handlers)) {}
  void Read();

  EventLoop& loop_;
  Handlers handlers_;
  pid_t pid_ = 0;
  Fd output_;
  Fd errors_;
  std::string line_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_KUBERNETES_API_SERVER_H_
