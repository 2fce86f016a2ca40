#include "sandbox-launcher/network/peers.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "agent/api/sandbox_registry.h"
#include "base/descriptors.h"
#include "base/files.h"
#include "gateway/host/sockets.h"

namespace picket {

namespace {

struct PeerMessage {
  uid_t user = 0;
  uint16_t port = 0;
  std::array<char, 256> from{};
};

// Through the folder's descriptor, since a socket's path must be short.
absl::StatusOr<Fd> PeerSocket(const Caller& caller, const std::string& sandbox,
                              const std::function<int(int, const sockaddr*, socklen_t)>& join) {
  const std::string path = PeerSocketOf(caller.state, sandbox);
  ASSIGN_OR_RETURN(const Fd folder, Open(ParentOf(path), O_PATH));
  ASSIGN_OR_RETURN(Fd end, Own(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                               "cannot make a socket"));
  sockaddr_un address{.sun_family = AF_UNIX};
  absl::StrCat(PathOfFd(folder.get()), "/", NameOf(path))
      .copy(address.sun_path, sizeof(address.sun_path) - 1);
  // A socket's file gets the mode that it has when it is bound.
  if (fchmod(end.get(), 0600) != 0 ||
      join(end.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0)
    return ErrnoError("cannot use ", path);
  return end;
}

}  // namespace

absl::StatusOr<std::pair<Fd, Fd>> ConnectedPair(const NetworkNamespace& space) {
  std::pair<Fd, Fd> ends;
  RETURN_IF_ERROR(space.Visit([&ends]() -> absl::Status {
    ASSIGN_OR_RETURN(const Fd listener, ListenOnLoopback(0));
    sockaddr_in address{};
    socklen_t size = sizeof(address);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    ends.first = Fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (fcntl(listener.get(), F_SETFL, 0) != 0 ||
        getsockname(listener.get(), generic, &size) != 0 ||
        connect(ends.first.get(), generic, size) != 0)
      return ErrnoError("cannot join two sockets");
    ASSIGN_OR_RETURN(ends.second, Own(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC),
                                      "cannot join two sockets"));
    return absl::OkStatus();
  }));
  return ends;
}

absl::StatusOr<Fd> ListenForPeers(const Caller& caller, const std::string& sandbox) {
  unlink(PeerSocketOf(caller.state, sandbox).c_str());
  return PeerSocket(caller, sandbox, bind);
}

absl::Status SendToPeer(const Caller& caller, const std::string& sandbox,
                        const PeerConnection& call) {
  ASSIGN_OR_RETURN(const Fd peer, PeerSocket(caller, sandbox, connect));
  PeerMessage message{caller.uid, call.port};
  call.from.copy(message.from.data(), message.from.size() - 1);
  return Check(SendWithFds(peer.get(), &message, sizeof(message), std::array{call.socket.get()}),
               "it is not answering");
}

std::optional<PeerConnection> AcceptPeerConnection(const Caller& caller, const Fd& listener) {
  PeerMessage message;
  const Received received = ReceiveWithFds(listener.get(), &message, sizeof(message));
  std::vector<Fd> fds(received.fds.begin(), received.fds.end());
  if (fds.size() != 1 || message.user != caller.uid) return std::nullopt;
  return PeerConnection{message.from.data(), message.port, std::move(fds[0])};
}

}  // namespace picket
