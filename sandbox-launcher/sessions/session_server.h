// A sandbox's socket, which only its owner and root can use.
#ifndef PICKET_SANDBOX_LAUNCHER_SESSIONS_SESSION_SERVER_H_
#define PICKET_SANDBOX_LAUNCHER_SESSIONS_SESSION_SERVER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/channel.h"
#include "base/event_loop.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/sessions/protocol.h"

namespace picket {

using SessionId = uint64_t;

// Makes the socket. Whoever connects waits until a SessionServer has it.
absl::StatusOr<Fd> ListenForOwner(const Caller& caller, const std::string& sandbox);

class SessionServer {
 public:
  struct Peer {
    uid_t uid = 0;
    std::string name;
  };
  struct Parts {
    const Caller& caller;
    EventLoop& loop;
    Fd listener;
    from_sandbox::Hello hello;
    std::function<void(SessionId, const SessionRequest&, std::vector<Fd>)> on_request;
    std::function<void(SessionId)> on_close;
  };

  explicit SessionServer(Parts parts) : parts_(std::move(parts)) {}

  absl::Status Watch();
  Peer PeerOfSession(SessionId session) const { return sessions_.at(session).peer; }

  // None of these blocks, and each does nothing for a session that has closed.
  void Send(SessionId session, const SessionEvent& event, std::span<const int> fds = {});
  void Refuse(SessionId session, const absl::Status& error) {
    Send(session, from_sandbox::Refused{std::string(error.message())});
  }
  // For a client that has stopped reading, it is only counted, and the count is told later.
  void Notify(SessionId session, const from_sandbox::Notice& notice);

 private:
  struct Session {
    Channel channel;
    Peer peer;
    uint64_t unsent_notices = 0;
  };

  absl::StatusOr<Peer> Admit(int socket) const;
  void Accept();
  void Read(SessionId id);

  Parts parts_;
  std::map<SessionId, Session> sessions_;
  SessionId accepted_ = 0;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SESSIONS_SESSION_SERVER_H_
