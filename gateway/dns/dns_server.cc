#include "gateway/dns/dns_server.h"

#include <arpa/nameser.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "gateway/http/secrets.h"

namespace picket {

namespace {

constexpr size_t kMostUnderWay = 1024;

// A datagram, with the local address that it came to or goes from.
struct Datagram {
  Datagram(std::string& bytes, const sockaddr_in& address)
      : data{bytes.data(), bytes.size()}, peer(address) {}

  in_pktinfo& info() {
    return *reinterpret_cast<in_pktinfo*>(CMSG_DATA(reinterpret_cast<cmsghdr*>(control.data())));
  }

  iovec data;
  sockaddr_in peer;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in_pktinfo))> control{};
  msghdr header{&peer, sizeof(peer), &data, 1, control.data(), control.size(), 0};
};

}  // namespace

Task<> DnsServer::ServeDatagrams() {
  while (true) {
    co_await socket_.async_wait(asio::ip::udp::socket::wait_read, use_awaitable);
    std::string message(NS_PACKETSZ, '\0');
    Datagram datagram(message, {});
    const ssize_t size = recvmsg(socket_.native_handle(), &datagram.header, MSG_DONTWAIT);
    if (size >= 0)
      Start(io_, AnswerDatagram(message.substr(0, size), datagram.peer, datagram.info().ipi_addr));
  }
}

Task<> DnsServer::AnswerDatagram(std::string message, sockaddr_in client, in_addr own) {
  std::string reply;
  if (const std::optional<pk_ticket> ticket = judge_.TicketAt(ntohl(own.s_addr))) {
    reply = co_await Answer(std::move(message), *ticket);
  } else if (const std::optional<DnsQuery> query = ParseDnsQuery(message)) {
    Refuse({}, query->name, GatewayCheck::kBadRequest, "its socket is too old to tell whose it is");
    reply = DnsReply(*query, ns_r_refused);
  }
  if (reply.empty()) co_return;
  Datagram datagram(reply, client);
  *CMSG_FIRSTHDR(&datagram.header) = {CMSG_LEN(sizeof(in_pktinfo)), IPPROTO_IP, IP_PKTINFO};
  datagram.info().ipi_spec_dst = own;
  sendmsg(socket_.native_handle(), &datagram.header, MSG_DONTWAIT);
}

Task<> DnsServer::ServeStream(Tcp::socket socket, pk_ticket ticket) {
  under_way_++;
  const absl::Cleanup done = [this] { under_way_--; };
  for (error_code error; !error && under_way_ <= kMostUnderWay;) {
    uint16_t size = 0;
    co_await asio::async_read(socket, asio::buffer(&size, sizeof(size)), Catching(error));
    if (error || ntohs(size) > NS_PACKETSZ) break;
    std::string message(ntohs(size), '\0');
    co_await asio::async_read(socket, asio::buffer(message), Catching(error));
    if (error) break;
    message = co_await Answer(std::move(message), ticket);
    size = htons(message.size());
    message.insert(0, reinterpret_cast<const char*>(&size), sizeof(size));
    co_await asio::async_write(socket, asio::buffer(message), Catching(error));
  }
}

void DnsServer::Refuse(const pk_ticket& ticket, const std::string& name, GatewayCheck check,
                       const std::string& why) {
  judge_.Report(ticket, {.type = NetworkAction::Type::kDns, .host = name, .why = why},
                judge_.DecisionFor(check));
}

// A and AAAA, asked for together, are one look-up: judged, counted and recorded once.
std::optional<bool> DnsServer::TakePairedVerdict(const DnsQuery& query, const pk_ticket& ticket) {
  const auto first = std::find_if(recent_.begin(), recent_.end(), [&](const Lookup& lookup) {
    return lookup.process == ticket.process && lookup.name == query.name &&
           lookup.type + query.type == ns_t_a + ns_t_aaaa &&
           lookup.markings == judge_.sandbox().markings && lookup.expiry > In({});
  });
  if (first == recent_.end()) return std::nullopt;
  const bool allowed = first->allowed;
  recent_.erase(first);
  return allowed;
}

bool DnsServer::Allows(const DnsQuery& query, const pk_ticket& ticket) {
  if (const Secret* secret = SecretInjector(plan_.secrets).MisplacedIn(query.name)) {
    Refuse(ticket, query.name, GatewayCheck::kPlaceholder,
           absl::StrCat("it holds the stand-in for ", secret->name));
    return false;
  }
  if (!IsHostName(query.name)) {
    Refuse(ticket, query.name, GatewayCheck::kBadRequest, "it is not a host's name");
    return false;
  }
  const Decision decision = judge_.Decide(ticket, {.kind = PK_DNS, .host = query.name});
  judge_.Report(ticket, {.type = NetworkAction::Type::kDns, .host = query.name}, decision);
  return decision.enforced < PK_DENY;
}

// A resolver tries even an allowed name under each of its search domains first. That is no attempt
// on another host.
bool DnsServer::IsSearchFor(const std::string& name, const pk_ticket& ticket) {
  const auto allowed = [&](absl::string_view host) {
    return judge_.Decide(ticket, {.kind = PK_DNS, .counts = false, .host = std::string(host)})
               .enforced < PK_DENY;
  };
  return std::ranges::any_of(plan_.search, [&](const std::string& domain) {
    absl::string_view stem = name;
    return absl::ConsumeSuffix(&stem, "." + domain) && allowed(stem) && !allowed(name);
  });
}

Task<std::string> DnsServer::Answer(std::string message, pk_ticket ticket) {
  constexpr size_t kMostRecent = 64;
  const std::optional<DnsQuery> query = ParseDnsQuery(message);
  if (!query) {
    Refuse(ticket, "", GatewayCheck::kBadRequest, "it is not a DNS query");
    co_return "";
  }
  // Programs ask for the name of an address just to print it.
  if ((query->type == ns_t_ptr && absl::EndsWith(query->name, ".arpa")) ||
      IsSearchFor(query->name, ticket)) {
    judge_.Report(ticket, {.type = NetworkAction::Type::kDns, .host = query->name, .probe = true});
    co_return DnsReply(*query, ns_r_nxdomain);
  }
  const std::optional<bool> paired = TakePairedVerdict(*query, ticket);
  const bool allowed = paired ? *paired : Allows(*query, ticket);
  const bool wants_address = query->type == ns_t_a || query->type == ns_t_aaaa;
  if (!paired && wants_address) {
    recent_.push_back({ticket.process, query->name, query->type, judge_.sandbox().markings,
                       In(std::chrono::seconds(1)), allowed});
    if (recent_.size() > kMostRecent) recent_.pop_front();
  }
  if (!allowed) co_return DnsReply(*query, ns_r_nxdomain);
  if (!wants_address) co_return DnsReply(*query, ns_r_noerror);
  if (under_way_ >= kMostUnderWay) co_return DnsReply(*query, ns_r_servfail);

  under_way_++;
  const KnownName known = co_await names_.Find(query->name);
  under_way_--;
  if (known.status == KnownName::Status::kInternal && !paired)
    Refuse(ticket, query->name, GatewayCheck::kInternalAddress,
           ExplainInternal(query->name, known.addresses[0]));
  if (known.status != KnownName::Status::kFound)
    co_return DnsReply(*query,
                       known.status == KnownName::Status::kFailed ? ns_r_servfail : ns_r_nxdomain);
  // A virtual address of either family reaches real addresses of both, so IPv4 is always offered.
  const bool ipv6 = query->type == ns_t_aaaa;
  if (ipv6 &&
      std::all_of(known.addresses.begin(), known.addresses.end(), std::mem_fn(&Address::is_v4)))
    co_return DnsReply(*query, ns_r_noerror);
  co_return DnsReply(*query, ns_r_noerror, known.VirtualAddress(ipv6));
}

}  // namespace picket
