#include "agent/client_connections.h"

#include <sys/socket.h>

#include <utility>

namespace picket {

absl::Status ClientConnections::Listen(Fd listener) {
  listener_ = std::move(listener);
  return loop_.Watch(listener_.get(), [this] { Accept(); });
}

void ClientConnections::Accept() {
  Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != 0) return;
  const ClientId client = ++accepted_;
  if (!loop_.Watch(socket.get(), [this, client] { Read(client); }).ok()) return on_close_(client);
  clients_.emplace(client, Client{Channel(std::move(socket)), peer.pid});
}

void ClientConnections::Read(ClientId client) {
  Channel& channel = clients_.at(client).channel;
  const absl::StatusOr<std::optional<Json>> received = channel.TryReceive();
  if (!received.ok()) {
    loop_.Forget(channel.fd());
    clients_.erase(client);
    return on_close_(client);
  }
  if (!received->has_value()) return;
  absl::StatusOr<AgentRequest> request = Decode<AgentRequest>(**received);
  if (!request.ok()) return Reply(client, request.status());
  on_request_(client, *std::move(request));
}

void ClientConnections::Reply(ClientId client, const absl::Status& status) {
  AgentReply reply{Json::object()};
  if (!status.ok()) reply.error = std::string(status.message());
  Send(client, Encode(reply));
}

void ClientConnections::Send(ClientId client, const Json& message, std::span<const int> fds) {
  if (const auto found = clients_.find(client); found != clients_.end())
    found->second.channel.Send(message, fds).IgnoreError();
}

}  // namespace picket
