// Accepts root's connections to the agent's socket, and carries messages over them.
#ifndef PICKET_AGENT_CLIENT_CONNECTIONS_H_
#define PICKET_AGENT_CLIENT_CONNECTIONS_H_

#include <sys/types.h>

#include <functional>
#include <map>
#include <span>

#include "agent/api/messages.h"
#include "base/channel.h"
#include "base/event_loop.h"

namespace picket {

// Is never given twice.
using ClientId = uint64_t;

class ClientConnections {
 public:
  ClientConnections(EventLoop& loop, std::function<void(ClientId, AgentRequest)> on_request,
                    std::function<void(ClientId)> on_close)
      : loop_(loop), on_request_(std::move(on_request)), on_close_(std::move(on_close)) {}

  absl::Status Listen(Fd listener);

  // None of these fails: a client that has gone misses the message.
  void Notify(ClientId client, const AgentNotice& notice) { Send(client, Encode(notice)); }
  void Reply(ClientId client, const absl::Status& status);
  template <typename Result>
  void Reply(ClientId client, const absl::StatusOr<Result>& result, std::span<const int> fds = {}) {
    if (!result.ok()) return Reply(client, result.status());
    Send(client, Encode(AgentReply{ToJson(*result)}), fds);
  }

  pid_t PidOf(ClientId client) const { return clients_.at(client).pid; }
  size_t size() const { return clients_.size(); }
  // How many clients have come so far.
  uint64_t accepted() const { return accepted_; }

 private:
  struct Client {
    Channel channel;
    pid_t pid = 0;
  };

  void Accept();
  void Read(ClientId client);
  void Send(ClientId client, const Json& message, std::span<const int> fds = {});

  EventLoop& loop_;
  std::function<void(ClientId, AgentRequest)> on_request_;
  std::function<void(ClientId)> on_close_;
  Fd listener_;
  std::map<ClientId, Client> clients_;
  uint64_t accepted_ = 0;
};

}  // namespace picket

#endif  // PICKET_AGENT_CLIENT_CONNECTIONS_H_
