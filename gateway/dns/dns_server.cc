#include "gateway/dns/dns_server.h"

#include <arpa/nameser.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/text.h"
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
  const std::optional<DnsQuery> query = ParseDnsQuery(message);
  if (const std::optional<pk_ticket> ticket = judge_.TicketAt(ntohl(own.s_addr))) {
    reply = co_await Answer(std::move(message), *ticket);
  } else if (query) {
    Refuse({}, query->name, GatewayCheck::kBadRequest, "its socket is too old to tell whose it is");
    reply = DnsReply(*query, ns_r_refused);
  }
  if (!query) co_return;
  FitDatagram(*query, reply);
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

bool DnsServer::WouldAllow(absl::string_view name, const pk_ticket& ticket) {
  return judge_.Decide(ticket, {.kind = PK_DNS, .counts = false, .host = std::string(name)})
                 .enforced < PK_DENY &&
         !NeedsApproval(name);
}

// Whether egress denies the name, and no rule that somebody wrote matches it.
bool DnsServer::OnlyEgressMinds(const std::string& name, const pk_ticket& ticket) {
  const Decision decision = judge_.Decide(ticket, {.kind = PK_DNS, .counts = false, .host = name});
  return IsHostName(name) && SecretInjector(plan_.secrets).MisplacedIn(name) == nullptr &&
         (decision.enforced >= PK_DENY || NeedsApproval(name)) &&
         std::ranges::all_of(decision.rules, [this](size_t rule) {
           return judge_.rules().citations.at(rule).starts_with("(rule picket:");
         });
}

// Returns the allowed name that a short one stands for on the host, or else the name itself.
std::string DnsServer::Qualify(const std::string& name, const pk_ticket& ticket) {
  if (absl::StrContains(name, '.') || !OnlyEgressMinds(name, ticket)) return name;
  for (const std::string& domain : names_.SearchDomains()) {
    if (std::string whole = absl::StrCat(name, ".", domain); WouldAllow(whole, ticket))
      return whole;
  }
  return name;
}

// A resolver tries even an allowed name under each of its search domains first. That is no attempt
// on another host.
bool DnsServer::IsSearchFor(const std::string& name, const pk_ticket& ticket) {
  return std::ranges::any_of(plan_.search, [&](const std::string& domain) {
    absl::string_view stem = name;
    return absl::ConsumeSuffix(&stem, "." + domain) && WouldAllow(stem, ticket) &&
           !WouldAllow(name, ticket);
  });
}

// Answers what programs ask in passing, and no upstream server hears of.
std::optional<std::string> DnsServer::AnswerHarmless(const DnsQuery& query,
                                                     const pk_ticket& ticket) {
  const std::string& name = query.name;
  // The name of an address, which they ask for just to print it; and the root's servers.
  if ((query.type == ns_t_ptr && absl::EndsWith(name, ".arpa")) || IsSearchFor(name, ticket) ||
      name.empty())
    return DnsReply(query, ns_r_nxdomain);
  const bool is_own = MatchesAny(name, {"localhost", "*.localhost", "localhost.localdomain"}) ||
                      name == plan_.hostname;
  // Tests for a proxy, for NAT64 and for encrypted DNS, and an address that was taken for a name.
  const bool is_test =
      MatchesAny(name, {"wpad", "ipv4only.arpa", "_dns.resolver.arpa", "*.in-addr.arpa",
                        "*.ip6.arpa", "use-application-dns.net"}) ||
      name == plan_.hostname + ".local" || Address::Parse(name);
  const std::optional<ServiceName> service = ServiceName::Parse(name);
  const bool asks_for_service =
      service && WouldAllow(service->host, ticket) &&
      (!service->is_well_known || (query.type != ns_t_srv && query.type != ns_t_txt));
  if (!(is_own || is_test || asks_for_service) || !OnlyEgressMinds(name, ticket))
    return std::nullopt;
  if (!is_own) return DnsReply(query, ns_r_nxdomain);
  if (query.type != ns_t_a && query.type != ns_t_aaaa) return DnsReply(query, ns_r_noerror);
  return DnsReply(query, ns_r_noerror, Address::Parse(query.type == ns_t_a ? "127.0.0.1" : "::1"));
}

Task<std::string> DnsServer::Answer(std::string message, pk_ticket ticket) {
  constexpr size_t kMostRecent = 64;
  std::optional<DnsQuery> query = ParseDnsQuery(message);
  if (!query) {
    Refuse(ticket, "", GatewayCheck::kBadRequest, "it is not a DNS query");
    co_return "";
  }
  const NetworkAction probe{.type = NetworkAction::Type::kDns, .host = query->name, .probe = true};
  if (const std::optional<std::string> reply = AnswerHarmless(*query, ticket)) {
    judge_.Report(ticket, probe);
    co_return *reply;
  }
  const bool wants_address = query->type == ns_t_a || query->type == ns_t_aaaa;
  const std::string asked = query->name;
  if (wants_address) query->name = Qualify(asked, ticket);
  // A well-known service is judged as its host is.
  if (const std::optional<ServiceName> service = ServiceName::Parse(asked);
      service && service->is_well_known && !wants_address && OnlyEgressMinds(asked, ticket)) {
    judge_.Report(ticket, probe);
    query->name = service->host;
  }
  const std::optional<bool> paired = TakePairedVerdict(*query, ticket);
  const bool allowed = paired ? *paired : Allows(*query, ticket);
  if (!paired && wants_address) {
    recent_.push_back({ticket.process, query->name, query->type, judge_.sandbox().markings,
                       In(std::chrono::seconds(1)), allowed});
    if (recent_.size() > kMostRecent) recent_.pop_front();
  }
  if (!allowed) co_return DnsReply(*query, ns_r_nxdomain);
  if (under_way_ >= kMostUnderWay) co_return DnsReply(*query, ns_r_servfail);

  under_way_++;
  const absl::Cleanup done = [this] { under_way_--; };
  if (wants_address) co_return co_await AnswerWithAddress(*query, ticket, paired.has_value());
  if (plan_.added_hosts.contains(query->name) || NeedsApproval(query->name))
    co_return DnsReply(*query, ns_r_noerror);
  co_return DnsReply(*query, co_await records_.Find(asked, query->type));
}

Task<std::string> DnsServer::AnswerWithAddress(const DnsQuery& query, const pk_ticket& ticket,
                                               bool paired) {
  // It is the connection that waits for a person, since a resolver gives up within seconds.
  using Upstream = NameTable::Upstream;
  const KnownName known = co_await names_.Find(
      query.name, NeedsApproval(query.name) ? Upstream::kNever : Upstream::kUnlessProxied);
  if (known.status == KnownName::Status::kInternal && !paired)
    Refuse(ticket, query.name, GatewayCheck::kInternalAddress,
           ExplainInternal(query.name, known.addresses[0]));
  if (known.status != KnownName::Status::kFound)
    co_return DnsReply(query,
                       known.status == KnownName::Status::kFailed ? ns_r_servfail : ns_r_nxdomain);
  // A virtual address of either family reaches real addresses of both, so IPv4 is always offered.
  const bool ipv6 = query.type == ns_t_aaaa;
  if (ipv6 &&
      std::all_of(known.addresses.begin(), known.addresses.end(), std::mem_fn(&Address::is_v4)))
    co_return DnsReply(query, ns_r_noerror);
  co_return DnsReply(query, ns_r_noerror, known.VirtualAddress(ipv6));
}

}  // namespace picket
