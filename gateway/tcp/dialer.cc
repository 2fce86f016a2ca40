#include "gateway/tcp/dialer.h"

#include <deque>

#include "gateway/http/http_reader.h"

namespace picket {

namespace {

struct Race {
  explicit Race(asio::io_context& io) : finished(io) {}

  AsyncEvent finished;
  std::deque<Tcp::socket> sockets;
  std::optional<size_t> winner;
  size_t failed = 0;
  error_code error;
};

void Enter(const std::shared_ptr<Race>& race, asio::io_context& io, const Tcp::endpoint& endpoint) {
  const size_t index = race->sockets.size();
  race->sockets.emplace_back(io).async_connect(endpoint, [race, index](const error_code& error) {
    if (!error && !race->winner) race->winner = index;
    if (error && (race->failed++ == 0 || error == asio::error::connection_refused))
      race->error = error;
    race->finished.Notify();
  });
}

// Tries the next address when one fails or is slow, so that a dead one stalls nothing.
Task<error_code> DialAny(asio::io_context& io, Stream& stream,
                         const std::vector<Address>& addresses, uint16_t port, size_t& winner) {
  constexpr std::chrono::milliseconds kHeadStart(200);
  const auto race = std::make_shared<Race>(io);
  race->error = asio::error::host_unreachable;
  while (!race->winner && race->failed < addresses.size()) {
    if (race->sockets.size() < addresses.size())
      Enter(race, io, EndpointOf(addresses[race->sockets.size()], port));
    if (race->sockets.size() < addresses.size()) {
      co_await race->finished.WaitUntil(In(kHeadStart));
    } else {
      co_await race->finished.Wait();
    }
  }
  if (!race->winner) co_return race->error;
  winner = *race->winner;
  stream.Adopt(std::move(race->sockets[winner]));
  race->sockets.clear();
  co_return error_code();
}

}  // namespace

Task<std::vector<Address>> Dialer::AddressesOf(Session& session) {
  ConnectionPolicy& policy = session.policy;
  if (policy.is_host_port())
    co_return std::vector{Address::Parse("127.0.0.1").value(), Address::Parse("::1").value()};
  if (!policy.named()) co_return std::vector{policy.address()};
  const KnownName known = co_await names_.Find(policy.host(), NameTable::Upstream::kAlways);
  std::vector<Address> addresses = known.addresses;
  if (!context_.plan.MayBeInternal(policy.host()))
    std::erase_if(addresses, [&](const Address& address) {
      return !context_.judge.MayResolveTo(address, policy.port());
    });
  if (addresses.empty() && !known.addresses.empty())
    policy.ReportFailedCheck(GatewayCheck::kInternalAddress,
                             ExplainInternal(policy.host(), known.addresses[0]));
  co_return addresses;
}

Task<error_code> Dialer::Dial(Session& session) {
  ConnectionPolicy& policy = session.policy;
  if (policy.NeedsApproval()) {
    const from_gateway::Question question{policy.host(), policy.port(), policy.pid()};
    session.error = co_await approvals_.Ask(question);
    if (!session.error.empty()) {
      policy.ReportFailedCheck(GatewayCheck::kNotApproved, session.error);
      co_return asio::error::connection_refused;
    }
  }
  policy.NoteApproved();
  if (!policy.StillAllowed()) co_return asio::error::connection_refused;
  if (policy.named() && context_.plan.peers.contains(policy.host())) {
    Fd peer = context_.dial_peer(policy.host(), policy.port());
    if (!peer.valid()) {
      session.error = "no sandbox of that name is running";
      co_return asio::error::connection_refused;
    }
    session.outer.Adopt({context_.io, Tcp::v4(), peer.Release()});
    co_return error_code();
  }
  if (const Proxy* proxy =
          policy.is_host_port() ? nullptr : context_.plan.proxy.For(policy.host(), policy.port()))
    co_return co_await DialProxy(session, *proxy);
  std::vector<Address> addresses = co_await AddressesOf(session);
  std::erase_if(addresses,
                [&policy](const Address& address) { return !policy.VerdictHoldsFor(address); });
  if (addresses.empty() || !policy.StillAllowed()) co_return asio::error::connection_refused;
  size_t winner = 0;
  const error_code error =
      co_await DialAny(context_.io, session.outer, addresses, policy.port(), winner);
  policy.SetAddress(addresses[winner]);
  co_return error;
}

Task<error_code> Dialer::DialProxy(Session& session, const Proxy& proxy) {
  std::vector<Address> addresses;
  if (const std::optional<Address> address = Address::Parse(proxy.host)) {
    addresses = {*address};
  } else {
    if (!proxy_resolver_) proxy_resolver_ = std::make_unique<Resolver>(context_.io, "", true);
    addresses = (co_await proxy_resolver_->Resolve(proxy.host)).addresses;
  }
  size_t winner = 0;
  const error_code error =
      co_await DialAny(context_.io, session.outer, addresses, proxy.port, winner);
  if (error) {
    session.error = absl::StrCat("cannot be reached: ",
                                 addresses.empty() ? "its name does not resolve" : error.message());
  } else if (&proxy == &context_.plan.proxy.http) {
    session.forwarding_proxy = &proxy;
  } else {
    session.error = co_await AskForTunnel(session, proxy);
  }
  if (session.error.empty()) co_return error_code();
  session.error =
      absl::StrCat("the proxy ", JoinHostAndPort(proxy.host, proxy.port), " ", session.error);
  context_.tell(session.error);
  co_return asio::error::connection_refused;
}

Task<std::string> Dialer::AskForTunnel(Session& session, const Proxy& proxy) {
  Stream& outer = session.outer;
  const std::string authority = JoinHostAndPort(session.policy.host(), session.policy.port());
  if (!session.policy.MaySend(0) || !context_.judge.CountUpload(authority.size()))
    co_return "was not asked, since nothing may leave";
  HttpHead request{.method = "CONNECT", .target = authority, .fields = {{"Host", authority}}};
  if (!proxy.authorization.empty())
    request.fields.emplace_back("Proxy-Authorization", proxy.authorization);
  HttpReader reader(HttpReader::Of::kResponseWithoutBody);
  absl::StatusOr<size_t> size;
  try {
    const std::string text = request.AsRequest();
    co_await outer.Write(text);
    while ((size = reader.ReadHead(outer.input)).value_or(1) == 0) {
      if (!co_await outer.Fill()) co_return "hung up";
    }
  } catch (const system_error&) {
    co_return "hung up";
  }
  if (!size.ok()) co_return "does not speak HTTP";
  outer.Take(*size);
  const int status = reader.head().status;
  co_return status / 100 == 2 ? "" : absl::StrCat("answered ", status, " for ", authority);
}

}  // namespace picket
