#include "gateway/tcp/listener.h"

#include <netinet/ip_icmp.h>

#include "absl/cleanup/cleanup.h"
#include "gateway/tcp/protocol_detector.h"
#include "gateway/tcp/pump.h"

namespace picket {

namespace {

constexpr size_t kMaxSessions = 4096;

Task<> ServePublished(Session& session, std::vector<Fd> sockets) {
  error_code error = asio::error::connection_refused;
  for (size_t i = 1; i < sockets.size() && error; ++i) {
    const Tcp::endpoint server(i == 1 ? asio::ip::address(asio::ip::address_v4::loopback())
                                      : asio::ip::address_v6::loopback(),
                               session.policy.port());
    Tcp::socket socket(session.context.io, server.protocol(), sockets[i].Release());
    co_await socket.async_connect(server, Catching(error));
    if (!error) session.inner.Adopt(std::move(socket));
  }
  if (error) throw system_error(error);
  session.Run(PumpToEnd(session, Direction::kDownload));
  co_await PumpToEnd(session, Direction::kUpload);
}

}  // namespace

Listener::Listener(GatewayContext& context, Dialer& dialer, DnsServer& dns, Fd syns, Fd listener)
    : context_(context),
      dialer_(dialer),
      dns_(dns),
      syns_(context.io, syns.Release()),
      listener_(context.io, Tcp::v4(), listener.Release()) {}

bool Listener::IsFull() const {
  if (context_.sessions.size() <= kMaxSessions) return false;
  context_.tell(
      absl::StrCat("refused a connection past the limit of ", kMaxSessions, " open ones"));
  return true;
}

bool Listener::HasPendingConnections() const {
  return std::any_of(pending_.begin(), pending_.end(),
                     [](const auto& entry) { return entry.second->syn_released; });
}

void Listener::Inject(const std::string& packet) {
  sockaddr_in to{.sin_family = AF_INET};
  packet.copy(reinterpret_cast<char*>(&to.sin_addr), sizeof(in_addr), offsetof(iphdr, daddr));
  sendto(syns_.native_handle(), packet.data(), packet.size(), MSG_DONTWAIT,
         reinterpret_cast<const sockaddr*>(&to), sizeof(to));
}

Task<> Listener::WatchSyns() {
  std::array<char, 128> packet{};
  while (true) {
    const size_t size = co_await syns_.async_read_some(asio::buffer(packet), use_awaitable);
    if (const std::optional<Syn> syn = Syn::Parse({packet.data(), size})) OnSyn(*syn);
  }
}

void Listener::OnSyn(const Syn& syn) {
  if (const auto known = pending_.find(syn.destination()); known != pending_.end()) {
    if (known->second->syn_released) Inject(syn.Again());
    return;
  }
  // A retransmission can wait in the queue until after its connection has been made. A reset does
  // not touch that connection, but ends an attempt whose answer was lost.
  if (answered_.contains(syn.id())) return Inject(syn.Reset());
  const std::optional<pk_ticket> ticket = context_.judge.TicketAt(syn.destination());
  if (!ticket) return Inject(syn.Reset());
  if (ticket->kind == PK_DNS) return Inject(syn.Again());
  const auto session = std::make_shared<Session>(context_, *ticket, false);
  if (IsFull()) {
    session->error = "too many connections are open";
    return Inject(syn.Reset());
  }
  const auto pending =
      std::make_shared<PendingConnection>(PendingConnection{syn, AsyncEvent(context_.io), session});
  pending_[syn.destination()] = pending;
  session->Run(DialAndAccept(syn.destination(), pending));
}

void Listener::NoteAnswered(const Syn& syn) {
  answered_.insert(syn.id());
  answered_order_.push_back(syn.id());
  if (answered_order_.size() <= 2 * kMaxSessions) return;
  answered_.erase(answered_order_.front());
  answered_order_.pop_front();
}

Task<> Listener::DialAndAccept(uint32_t address, std::shared_ptr<PendingConnection> pending) {
  const absl::Cleanup forget = [this, address] { pending_.erase(address); };
  Session& session = *pending->session;
  const error_code error = co_await dialer_.Dial(session);
  if (error != asio::error::timed_out) NoteAnswered(pending->syn);
  if (error) {
    if (session.error.empty()) session.error = error.message();
    if (error == asio::error::connection_refused) {
      Inject(pending->syn.Reset());
    } else if (error != asio::error::timed_out) {
      Inject(pending->syn.Unreachable(error == asio::error::host_unreachable ? ICMP_HOST_UNREACH
                                                                             : ICMP_NET_UNREACH));
    }
    co_return;
  }
  pending->syn_released = true;
  Inject(pending->syn.Again());
  if (!co_await pending->accepted.WaitUntil(In(std::chrono::seconds(5))) &&
      !session.inner.socket.is_open())
    session.Abort("the workload gave up");
}

Task<> Listener::Accept() {
  while (true) {
    error_code error;
    Tcp::socket socket = co_await listener_.async_accept(Catching(error));
    if (error) {
      // Out of descriptors, most likely.
      co_await AsyncEvent(context_.io).WaitUntil(In(std::chrono::milliseconds(50)));
      continue;
    }
    const uint32_t address = socket.local_endpoint(error).address().to_v4().to_uint();
    if (const auto pending = pending_.find(address); pending != pending_.end()) {
      Session& session = *pending->second->session;
      session.inner.Adopt(std::move(socket));
      OpenSession(session);
      pending->second->accepted.Notify();
    } else if (const std::optional<pk_ticket> ticket = context_.judge.TicketAt(address);
               ticket && ticket->kind == PK_DNS) {
      Start(context_.io, dns_.ServeStream(std::move(socket), *ticket));
    }
  }
}

void Listener::Publish(uint16_t port, const std::string& peer, std::vector<Fd> sockets) {
  // Inbound connections are numbered above the kernel's tickets, so that the two never clash.
  static uint32_t number = PK_TICKET_MASK;
  pk_ticket ticket{.number = ++number, .port = port};
  ticket.destination.size =
      peer.copy(reinterpret_cast<char*>(ticket.destination.text), PK_MAX_LITERAL);
  std::memcpy(ticket.destination.address, Address::Parse("127.0.0.1").value().bytes.data(),
              sizeof(Address));
  const auto session = std::make_shared<Session>(context_, ticket, true);
  session->outer.Adopt({context_.io, Tcp::v4(), sockets.at(0).Release()});
  if (!session->policy.AllowInbound() || IsFull()) return session->Abort("refused");
  session->Run(ServePublished(*session, std::move(sockets)));
}

}  // namespace picket
