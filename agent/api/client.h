// A connection to the node agent.
#ifndef PICKET_AGENT_API_CLIENT_H_
#define PICKET_AGENT_API_CLIENT_H_

#include <functional>
#include <optional>
#include <vector>

#include "agent/api/messages.h"
#include "audit/trail/state_folder.h"
#include "base/channel.h"
#include "base/status.h"
#include "policy/model.h"

namespace picket {

// An agent started on demand closes this descriptor when it is ready, or writes its error there.
inline constexpr int kAgentReportFd = 3;

class AgentClient {
 public:
  // Fails with Unavailable where no agent is running.
  static absl::StatusOr<AgentClient> Connect(const StateFolder& state);
  // `config` is the file for an agent that has to be started; empty for the default.
  static absl::StatusOr<AgentClient> ConnectOrStart(const StateFolder& state,
                                                    const std::string& config = "");

  // After the agent has gone: finds or starts the next, and claims the sandbox of this trail. Fails
  // with Unavailable while that may yet work. Returns whether the sensor still judges it.
  absl::StatusOr<bool> Rejoin(const StateFolder& state, const std::string& trail);

  HookSet hooks() const { return hooks_; }
  // The configuration file that the agent was given; empty for the default.
  const std::string& config() const { return config_; }

  // The handler is also called while a reply is awaited.
  void OnNotice(std::function<void(const AgentNotice&)> handler) {
    on_notice_ = std::move(handler);
  }

  template <Message Request>
  absl::Status Send(const Request& request) {
    return channel_.Send(Encode(request));
  }
  template <Message Request>
  absl::StatusOr<typename Request::Reply> AwaitReply() {
    ASSIGN_OR_RETURN(const Json result, AwaitResult());
    return FromJson<typename Request::Reply>(result);
  }
  template <Message Request>
  absl::StatusOr<typename Request::Reply> Call(const Request& request) {
    RETURN_IF_ERROR(Send(request));
    return AwaitReply<Request>();
  }
  // Handles the notices that have arrived. Fails if the agent has gone.
  absl::Status Poll();

  std::vector<Fd> TakeFds() { return channel_.TakeFds(); }
  int fd() const { return channel_.fd(); }

 private:
  explicit AgentClient(Fd socket) : channel_(std::move(socket)) {}
  absl::StatusOr<Json> AwaitResult();
  void Dispatch(const Json& notice) const;

  Channel channel_;
  HookSet hooks_ = HookSet::kTracepoints;
  std::string config_;
  std::function<void(const AgentNotice&)> on_notice_ = [](const AgentNotice&) {};
};

}  // namespace picket

#endif  // PICKET_AGENT_API_CLIENT_H_
