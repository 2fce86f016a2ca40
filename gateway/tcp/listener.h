// Accepts connections. A workload's SYN is held until the real host has answered, so that its
// connect succeeds, fails or hangs just as it would without Picket.
#ifndef PICKET_GATEWAY_TCP_LISTENER_H_
#define PICKET_GATEWAY_TCP_LISTENER_H_

#include <deque>
#include <set>

#include "gateway/dns/dns_server.h"
#include "gateway/tcp/dialer.h"
#include "gateway/tcp/packet.h"

namespace picket {

class Listener {
 public:
  // `listener` drops every SYN that `syns`, a raw socket, has not sent again.
  Listener(GatewayContext& context, Dialer& dialer, DnsServer& dns, Fd syns, Fd listener);

  Task<> WatchSyns();
  Task<> Accept();

  // Relays an inbound connection to `port` in the sandbox. `sockets` are that connection, then
  // unconnected sockets in the sandbox's namespace for IPv4 and perhaps IPv6. `peer` names the
  // calling sandbox, if there is one.
  void Publish(uint16_t port, const std::string& peer, std::vector<Fd> sockets);

  // Whether a SYN has been released whose connection is not yet accepted.
  bool HasPendingConnections() const;

 private:
  struct PendingConnection {
    Syn syn;
    AsyncEvent accepted;
    std::shared_ptr<Session> session;
    bool syn_released = false;
  };

  void OnSyn(const Syn& syn);
  Task<> DialAndAccept(uint32_t address, std::shared_ptr<PendingConnection> pending);
  void NoteAnswered(const Syn& syn);
  void Inject(const std::string& packet);
  bool IsFull() const;

  GatewayContext& context_;
  Dialer& dialer_;
  DnsServer& dns_;
  asio::posix::stream_descriptor syns_;
  Tcp::acceptor listener_;
  std::map<uint32_t, std::shared_ptr<PendingConnection>>
      pending_;                  // by the address of their tickets
  std::set<uint64_t> answered_;  // the IDs of the latest SYNs whose hosts have answered
  std::deque<uint64_t> answered_order_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_TCP_LISTENER_H_
