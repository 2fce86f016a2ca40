// A connection to the node agent.
#ifndef PICKET_AGENT_API_CLIENT_H_
#define PICKET_AGENT_API_CLIENT_H_

#include <functional>
#include <optional>
#include <vector>

#include "audit/trail/state_folder.h"
#include "base/channel.h"
#include "base/json.h"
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
  // As it was named to the agent; empty for the default.
  const std::string& config() const { return config_; }

  // Receives the messages that are not replies.
  void OnNotice(std::function<void(const Json&)> handler) { on_notice_ = std::move(handler); }

  absl::Status Send(const Json& request) { return channel_.Send(request); }
  absl::StatusOr<Json> AwaitReply();
  absl::StatusOr<Json> Call(const Json& request);
  // Handles the notices that have arrived. Fails if the agent has gone.
  absl::Status Poll();

  // Replies fail with DeadlineExceeded after this.
  void SetPatience(int seconds);
  std::vector<Fd> TakeFds() { return channel_.TakeFds(); }
  int fd() const { return channel_.fd(); }

 private:
  explicit AgentClient(Fd socket) : channel_(std::move(socket)) {}

  Channel channel_;
  HookSet hooks_ = HookSet::kTracepoints;
  std::string config_;
  std::function<void(const Json&)> on_notice_ = [](const Json&) {};
};

}  // namespace picket

#endif  // PICKET_AGENT_API_CLIENT_H_
