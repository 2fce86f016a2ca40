// Where runsc brings each new pod's trace stream. It does not start the pod until the gate has
// answered.
#ifndef PICKET_AGENT_CONTAINERS_GVISOR_GATE_H_
#define PICKET_AGENT_CONTAINERS_GVISOR_GATE_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "agent/containers/container.h"
#include "agent/watched_sandbox.h"

namespace picket {

std::string GvisorSocketOf(const StateFolder& state);

class GvisorGate {
 public:
  enum class Answer { kNotYet, kPass, kGuard };
  struct Handlers {
    // May fill in the pod's labels. An error refuses the start.
    std::function<absl::StatusOr<Answer>(Container&)> decide;
    // Once its kernel has spoken, and so is known to run.
    std::function<void(Container, Fd stream)> bind;
  };

  static absl::StatusOr<std::unique_ptr<GvisorGate>> Open(const Node& node, absl::Duration timeout,
                                                          Handlers handlers);
  ~GvisorGate();

 private:
  struct Arrival {
    Fd stream;
    Container container;
    absl::Duration deadline;
  };

  GvisorGate(const Node& node, absl::Duration timeout, Handlers handlers)
      : node_(node), timeout_(timeout), handlers_(std::move(handlers)) {}
  void Accept();
  void Decide(int stream);
  void OnFirstMessage(int stream);

  Node node_;
  absl::Duration timeout_;
  Handlers handlers_;
  Fd listener_;
  std::map<int, Arrival> arrivals_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_GVISOR_GATE_H_
