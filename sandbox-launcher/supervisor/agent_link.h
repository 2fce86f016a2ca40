// A running sandbox's connection to the node agent. When the agent goes, it finds or starts the
// next.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_AGENT_LINK_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_AGENT_LINK_H_

#include <functional>
#include <string>
#include <vector>

#include "agent/api/client.h"
#include "base/event_loop.h"
#include "control/sandbox_controller.h"
#include "sandbox-launcher/supervisor/reporter.h"

namespace picket {

class AgentLink {
 public:
  struct Parts {
    AgentClient& client;
    const StateFolder& state;
    std::string trail;  // by which a new agent knows the sandbox
    EventLoop& loop;
    SandboxController& controller;
    Reporter& reporter;
    // Called once a new agent has the sandbox, to repeat what the last one may not have read.
    std::function<void()> on_rejoined;
  };

  explicit AgentLink(Parts parts) : parts_(std::move(parts)) {}

  absl::Status Watch();
  // Handles all that the agent has to say, even if a new one must be started first.
  void CatchUp();
  // A report that is lost is repeated by `on_rejoined`.
  template <Message Report>
  void Send(const Report& report) {
    parts_.client.Send(report).IgnoreError();
  }
  // If the agent has gone, it asks the next. Do not call it while a notice is being handled.
  template <Message Request>
  absl::StatusOr<typename Request::Reply> Call(const Request& request) {
    auto reply = parts_.client.Call(request);
    if (!absl::IsUnavailable(reply.status())) return reply;
    CatchUp();
    return parts_.client.Call(request);
  }
  // The same, for what has happened whether or not there is an agent. It waits for the next one.
  RecordRequest::Reply Record(const RecordRequest& request);

  // Returns once the agent has handled all that was sent.
  void Sync() { parts_.client.Call(StatusRequest{}).IgnoreError(); }

 private:
  void Poll();
  void Rejoin();

  Parts parts_;
  bool connected_ = true;
  std::vector<RecordRequest> unrecorded_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_AGENT_LINK_H_
