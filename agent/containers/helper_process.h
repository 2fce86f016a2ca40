// A process that serves one container, and outlives the agent. It has a cgroup beside the
// container's, and a listening socket to which the next agent connects.
#ifndef PICKET_AGENT_CONTAINERS_HELPER_PROCESS_H_
#define PICKET_AGENT_CONTAINERS_HELPER_PROCESS_H_

#include <functional>
#include <string>

#include "agent/containers/container.h"
#include "agent/watched_sandbox.h"
#include "base/channel.h"
#include "base/status.h"

namespace picket {

// The argument with which Picket only keeps open the descriptor that it is sent, and passes it to
// each agent that connects.
inline constexpr const char* kHolderCommand = "--hold";
[[noreturn]] void RunHolder();

// Runs this program in that cgroup, where it outlives the agent, with `control` as its
// descriptor 3. `enter` is called in its process first.
absl::Status StartInCgroup(const std::string& cgroup, const std::vector<std::string>& arguments,
                           Fd control, const std::function<absl::Status()>& enter = absl::OkStatus);

class HelperProcess {
 public:
  // Every method goes on recording the node's events while it waits for the process.
  HelperProcess(const Node& node, const Container& container);

  struct Started {
    Channel control;
    Fd listener;  // the listening socket, which the caller must send to the helper
  };
  // Starts `picket COMMAND`, in place of any helper that the container has. `enter` runs in the
  // child, before the exec.
  absl::StatusOr<Started> Start(const char* command,
                                const std::function<absl::Status()>& enter) const;
  // Connects to the helper that an earlier agent started. Fails if there is none.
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
