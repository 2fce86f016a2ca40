// The socket on which the agent takes users without sudo, and what is said over it.
#ifndef PICKET_AGENT_API_SERVICE_H_
#define PICKET_AGENT_API_SERVICE_H_

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "audit/trail/state_folder.h"
#include "base/message.h"

namespace picket {

inline std::string ServiceSocketOf(const StateFolder& state) {
  return state.path() + "/service.sock";
}

// The agent hands each admitted connection to a new `picket` with this argument, as this
// descriptor.
inline constexpr const char* kServeCommand = "--serve";
inline constexpr int kServedSocketFd = 3;

// The kernel's account of who is at the other end of a socket.
struct SocketPeer {
  pid_t pid = 0;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
};
absl::StatusOr<SocketPeer> PeerOf(int socket);

// A client of another release may be at the other end, so names stay as they are.
namespace to_client {

// The first message. The client says nothing until it has been accepted.
struct Answer {
  static constexpr const char* kOp = "answer";
  std::optional<std::string> refusal;
  PICKET_FIELDS(refusal)
};

// The command has stopped for job control, and waits for SIGCONT.
struct Stopped {
  static constexpr const char* kOp = "stopped";
};

struct Exited {
  static constexpr const char* kOp = "exited";
  int status = 0;
  PICKET_FIELDS(status)
};

}  // namespace to_client

namespace to_service {

// Comes with a descriptor for the command to have under this number.
struct Descriptor {
  static constexpr const char* kOp = "descriptor";
  int number = 0;
  PICKET_FIELDS(number)
};

// Follows the descriptors, and comes with the current folder. Each word ends with a zero byte.
struct Start {
  static constexpr const char* kOp = "start";
  Bytes arguments;
  Bytes environment;
  PICKET_FIELDS(arguments, environment)
};

struct Signal {
  static constexpr const char* kOp = "signal";
  int number = 0;
  PICKET_FIELDS(number)
};

}  // namespace to_service

// Those that a client may pass on.
inline constexpr std::initializer_list<int> kServiceSignals = {
    SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT};

using ServiceToClient = std::variant<to_client::Answer, to_client::Stopped, to_client::Exited>;
using ClientToService = std::variant<to_service::Descriptor, to_service::Start, to_service::Signal>;

}  // namespace picket

#endif  // PICKET_AGENT_API_SERVICE_H_
