#include "agent/control_socket.h"

#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/files.h"

namespace picket {

namespace {

constexpr const char* kName = "/agent.sock";

// Goes through the folder's descriptor, because a socket's path may have only 108 bytes.
template <typename Call>
absl::StatusOr<Fd> WithAddress(const StateFolder& state, int flags, Call call) {
  ASSIGN_OR_RETURN(const Fd folder, Open(state.path(), O_PATH | O_DIRECTORY));
  ASSIGN_OR_RETURN(
      Fd end, Own(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "cannot make a socket"));
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  (PathOfFd(folder.get()) + kName).copy(address.sun_path, sizeof(address.sun_path) - 1);
  RETURN_IF_ERROR(
      Check(call(end.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)),
            "cannot use ", state.path(), kName));
  return end;
}

}  // namespace

absl::StatusOr<Fd> ListenForSupervisors(const StateFolder& state) {
  RemoveControlSocket(state);
  ASSIGN_OR_RETURN(Fd listener, WithAddress(state, SOCK_NONBLOCK, bind));
  RETURN_IF_ERROR(
      Check(chmod((state.path() + kName).c_str(), 0600), "cannot protect the agent's socket"));
  RETURN_IF_ERROR(Check(listen(listener.get(), SOMAXCONN), "cannot listen on the agent's socket"));
  return listener;
}

void RemoveControlSocket(const StateFolder& state) { unlink((state.path() + kName).c_str()); }

absl::StatusOr<Fd> ConnectToControlSocket(const StateFolder& state) {
  return WithAddress(state, 0, connect);
}

}  // namespace picket
