// A container's gateway, from the agent's side. It listens and dials inside the pod's network
// namespace, so the cluster's own DNS and network policies still apply.
#ifndef PICKET_AGENT_CONTAINERS_POD_GATEWAY_H_
#define PICKET_AGENT_CONTAINERS_POD_GATEWAY_H_

#include <functional>
#include <memory>
#include <optional>

#include "agent/containers/container.h"
#include "agent/containers/helper_process.h"
#include "agent/watched_sandbox.h"
#include "gateway/control_messages.h"

namespace picket {

class PodGateway {
 public:
  // `on_death` is called if the gateway dies, after which nothing leaves the container.
  PodGateway(const Node& node, WatchedSandbox& sandbox, const Container& container,
             std::function<void()> on_death)
      : node_(node),
        sandbox_(sandbox),
        container_(container),
        helper_(node, container),
        on_death_(std::move(on_death)) {}
  // Leaves the gateway running, for the next agent.
  ~PodGateway() { Disconnect(); }

  // Gives the gateway this policy, under the binding's generation. Reconnects to a gateway that an
  // earlier agent left, or else starts one.
  absl::Status Serve(const Policy& policy);
  // Waits for the records of the gateway's open connections, and ends the gateway.
  void Finish();

 private:
  absl::Status Start(const Bytes& rules);
  absl::Status Reconnect(Channel control, const Bytes& rules);
  absl::Status Listen(Channel control);
  void Disconnect();

  Node node_;
  WatchedSandbox& sandbox_;
  const Container& container_;
  HelperProcess helper_;
  std::function<void()> on_death_;
  std::optional<Channel> control_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_POD_GATEWAY_H_
