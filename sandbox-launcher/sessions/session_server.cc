#include "sandbox-launcher/sessions/session_server.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "agent/api/control_socket.h"
#include "agent/api/sandbox_registry.h"
#include "agent/api/service.h"
#include "base/files.h"
#include "base/text.h"

namespace picket {

absl::StatusOr<Fd> ListenForOwner(const Caller& caller, const std::string& sandbox) {
  const std::string path = SessionSocketOf(caller.state, sandbox);
  ASSIGN_OR_RETURN(Fd listener, ListenForRoot(path, SOCK_STREAM | SOCK_NONBLOCK));
  RETURN_IF_ERROR(Check(chown(path.c_str(), caller.uid, 0), "cannot hand over ", path));
  return listener;
}

absl::Status SessionServer::Watch() {
  return parts_.loop.Watch(parts_.listener.get(), [this] { Accept(); });
}

absl::StatusOr<SessionServer::Peer> SessionServer::Admit(int socket) const {
  constexpr size_t kMostSessions = 128;
  ASSIGN_OR_RETURN(const SocketPeer peer, PeerOf(socket));
  if (peer.uid != 0 && peer.uid != parts_.caller.uid) return Error("the sandbox is another user's");
  // A workload has its owner's user ID, but never its processes.
  const auto processes_of = [](const std::string& process) {
    std::error_code gone;
    return std::filesystem::read_symlink(absl::StrCat("/proc/", process, "/ns/pid"), gone);
  };
  if (processes_of(absl::StrCat(peer.pid)) != processes_of("self"))
    return Error("a sandbox cannot be controlled from inside a sandbox or a container");
  if (sessions_.size() >= kMostSessions)
    return Error("the sandbox has ", kMostSessions,
                 " commands and viewers already, which is the limit");
  return Peer{peer.uid, peer.uid == parts_.caller.uid ? parts_.caller.name : "root"};
}

void SessionServer::Accept() {
  Channel channel(
      Fd(accept4(parts_.listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)),
      kLargestSessionMessage);
  absl::StatusOr<Peer> peer = Admit(channel.fd());
  if (!peer.ok())
    return channel.Send(Encode(from_sandbox::Refused{std::string(peer.status().message())}))
        .IgnoreError();
  const SessionId id = ++accepted_;
  if (!parts_.loop.Watch(channel.fd(), [this, id] { Read(id); }).ok()) return;
  sessions_.emplace(id, Session{std::move(channel), *std::move(peer)});
  Send(id, parts_.hello);
}

void SessionServer::Read(SessionId id) {
  Channel& channel = sessions_.at(id).channel;
  const absl::StatusOr<std::optional<Json>> received = channel.TryReceive();
  if (!received.ok()) {
    parts_.loop.Forget(channel.fd());
    sessions_.erase(id);
    return parts_.on_close(id);
  }
  if (!received->has_value()) return;
  std::vector<Fd> fds = channel.TakeFds();
  const absl::StatusOr<SessionRequest> request = Decode<SessionRequest>(**received);
  if (!request.ok()) return Refuse(id, request.status());
  parts_.on_request(id, *request, std::move(fds));
}

void SessionServer::Send(SessionId session, const SessionEvent& event, std::span<const int> fds) {
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) return;
  if (const uint64_t unsent = std::exchange(found->second.unsent_notices, 0); unsent > 0)
    Send(session, from_sandbox::Notice{absl::StrCat("left out ", Counted(unsent, "message"),
                                                    "; the trail has what they were about")});
  // A part of a message may have gone, so nothing more can follow.
  Channel& channel = found->second.channel;
  if (!channel.Send(Encode(event), fds).ok()) shutdown(channel.fd(), SHUT_RDWR);
}

void SessionServer::Notify(SessionId session, const from_sandbox::Notice& notice) {
  // Half of the socket's buffer, which leaves room for the answer.
  constexpr int kMostQueuedBytes = 100'000;
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) return;
  int queued = 0;
  ioctl(found->second.channel.fd(), SIOCOUTQ, &queued);
  if (queued < kMostQueuedBytes) return Send(session, notice);
  found->second.unsent_notices++;
}

}  // namespace picket
