// A process that serves one container, and outlives the agent. It has a cgroup beside the
// container's, and a socket on which the next agent calls.
#ifndef PICKET_AGENT_CONTAINERS_HELPER_PROCESS_H_
#define PICKET_AGENT_CONTAINERS_HELPER_PROCESS_H_

#include <functional>
#include <string>

#include "agent/containers/container.h"
#include "agent/watched_sandbox.h"
#include "base/channel.h"
#include "base/status.h"

namespace picket {

// The argument with which Picket only holds the descriptor that it is sent, and passes it to
// whoever calls.
inline constexpr const char* kHolderCommand = "--hold";
[[noreturn]] void RunHolder();

class HelperProcess {
 public:
  // The node's events are recorded during every wait for it.
  HelperProcess(const Node& node, const Container& container);

  struct Started {
    Channel control;
    Fd rendezvous;  // to be sent to it
  };
  // Replaces any that there is. `enter` runs in the child.
  absl::StatusOr<Started> Start(const char* command,
                                const std::function<absl::Status()>& enter) const;
  // Fails if there is none.
  absl::StatusOr<Channel> Call() const;
  absl::Status Send(Channel& channel, const Json& message, std::span<const int> fds = {}) const;
  absl::StatusOr<Json> Receive(Channel& channel) const;
  void Stop() const;

 private:
  Node node_;
  std::string cgroup_;
  std::string socket_;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_HELPER_PROCESS_H_
