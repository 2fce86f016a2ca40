#include "agent/api/control_socket.h"

#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/files.h"

namespace picket {

namespace {

std::string ControlPath(const StateFolder& state) { return state.path() + "/agent.sock"; }

// Goes through the folder's descriptor, because a socket's path may have only 108 bytes.
template <typename Call>
absl::StatusOr<Fd> WithAddress(const std::string& path, int type, Call call) {
  ASSIGN_OR_RETURN(const Fd folder, Open(ParentOf(path), O_PATH | O_DIRECTORY));
  ASSIGN_OR_RETURN(Fd end, Own(socket(AF_UNIX, type | SOCK_CLOEXEC, 0), "cannot make a socket"));
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  absl::StrCat(PathOfFd(folder.get()), "/", NameOf(path))
      .copy(address.sun_path, sizeof(address.sun_path) - 1);
  RETURN_IF_ERROR(
      Check(call(end.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)),
            "cannot use ", path));
  return end;
}

}  // namespace

absl::StatusOr<Fd> ListenForRoot(const std::string& path, int type) {
  unlink(path.c_str());
  ASSIGN_OR_RETURN(Fd listener, WithAddress(path, type, bind));
  RETURN_IF_ERROR(Check(chmod(path.c_str(), 0600), "cannot protect ", path));
  RETURN_IF_ERROR(Check(listen(listener.get(), SOMAXCONN), "cannot listen on ", path));
  return listener;
}

absl::StatusOr<Fd> ConnectTo(const std::string& path) {
  return WithAddress(path, SOCK_STREAM, connect);
}

absl::StatusOr<Fd> ListenForSupervisors(const StateFolder& state) {
  return ListenForRoot(ControlPath(state), SOCK_STREAM | SOCK_NONBLOCK);
}

void RemoveControlSocket(const StateFolder& state) { unlink(ControlPath(state).c_str()); }

absl::StatusOr<Fd> ConnectToControlSocket(const StateFolder& state) {
  return ConnectTo(ControlPath(state));
}

}  // namespace picket
