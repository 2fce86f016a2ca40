// Sends changes to the API server, one at a time and in order.
#ifndef PICKET_AGENT_CONTAINERS_KUBERNETES_API_WRITER_H_
#define PICKET_AGENT_CONTAINERS_KUBERNETES_API_WRITER_H_

#include <deque>
#include <memory>
#include <string>

#include "agent/containers/kubernetes/api_server.h"
#include "agent/node.h"

namespace picket {

class ApiWriter {
 public:
  ApiWriter(const Node& node, const KubernetesConfig& config);

  // One that cannot be sent, or finds `most_waiting` before it, is dropped and counted.
  void Send(ApiRequest::Spec request, size_t most_waiting);

 private:
  void SendNext(int tries);

  Node node_;
  const KubernetesConfig& config_;
  std::unique_ptr<ApiRequest> sending_;
  std::deque<ApiRequest::Spec> waiting_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_KUBERNETES_API_WRITER_H_
