#include "sandbox-launcher/network/network.h"

#include <absl/strings/ascii.h>
#include <sys/socket.h>

#include <optional>

#include "absl/strings/str_cat.h"
#include "gateway/confine.h"
#include "gateway/http/redactor.h"
#include "gateway/tcp/proxy.h"
#include "policy/compile/compile.h"
#include "policy/compile/egress_rules.h"
#include "policy/evaluate/egress_advice.h"
#include "policy/parse/egress.h"
#include "policy/parse/quantity.h"
#include "sandbox-launcher/network/credentials.h"
#include "sandbox-launcher/network/node_reach.h"
#include "sandbox-launcher/network/peers.h"

namespace picket {
namespace {

bool HasEgress(const Policy& policy) {
  return !policy.egress.empty() || !policy.host_ports.empty() || policy.asks;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Network>> Network::Plan(const Caller& caller, Policy& policy,
                                                       GatewayPlan plan, Reporter& reporter) {
  for (const Secret& secret : plan.secrets) {
    if (secret.value.size() < kShortestRedacted)
      reporter.Tell(absl::StrCat("warning: the secret ", secret.name, " is shorter than ",
                                 kShortestRedacted, " bytes, so an echo of it is not starred out"));
  }
  const NetworkOptions& options = policy.network;
  plan.resolver = options.resolver;
  plan.added_hosts = options.added_hosts;
  absl::StatusOr<ProxySettings> proxy = ProxySettings::From(caller.environment);
  if (caller.served) {
    if (HasEgress(policy)) RETURN_IF_ERROR(CheckLandlock());
    RETURN_IF_ERROR(CheckNamesWithinNode(policy, plan));
    if (absl::Status within = CheckProxiesWithinNode(policy, proxy.value_or(ProxySettings()));
        !within.ok())
      proxy = std::move(within);
  }
  for (const EgressEntry& entry : policy.egress) {
    if (!entry.peer) continue;
    plan.peers.insert(entry.host);
    // The address that is set aside for where there is none.
    plan.added_hosts[entry.host] = {"192.0.0.8"};
  }
  plan.upload_limit = policy.limits.upload.value_or(-1);
  plan.models = ModelSettings::Of(policy);
  if (!policy.egress.empty() || policy.asks) RETURN_IF_ERROR(proxy.status());
  plan.proxy = proxy.value_or(ProxySettings());

  std::unique_ptr<Network> network(new Network(caller, policy, std::move(plan), reporter));
  network->proxy_status_ = proxy.status();
  for (const PublishedPort& port : options.published) {
    absl::StatusOr<Fd> listener = ListenOnLoopback(port.host);
    if (!listener.ok()) return Error("--publish: ", listener.status().message());
    network->listeners_.emplace_back(*std::move(listener), port.sandbox);
  }
  return network;
}

absl::Status Network::Start(EventLoop& loop, AgentClient& agent, Tier& tier, uint32_t slot) {
  loop_ = &loop;
  agent_ = &agent;
  plan_.slot = slot;
  tier_ = &tier;
  ASSIGN_OR_RETURN(sockets_, MakeGatewaySockets(tier.network(), kAnyInterface, PK_GATEWAY_PORT));
  for (const auto& listener : listeners_) RETURN_IF_ERROR(WatchListener(listener));
  if (HasEgress(policy_) || !listeners_.empty()) return StartGateway();

  // With nothing allowed, a gateway is needed only if there is a look-up to refuse and record.
  for (const Fd& socket : sockets_) {
    RETURN_IF_ERROR(loop.Watch(socket.get(), [this] {
      if (const absl::Status started = StartGateway(); !started.ok()) Fail(started.message());
    }));
  }
  return absl::OkStatus();
}

// The gateway is left with the only copies of its sockets, so that its death closes them.
absl::Status Network::StartGateway() {
  for (const Fd& socket : sockets_) loop_->Forget(socket.get());
  const absl::Status linked = agent_->Call(GatewayRequest{}).status();
  // The sockets queue what comes until there is an agent again.
  awaits_agent_ = absl::IsUnavailable(linked);
  if (awaits_agent_) return absl::OkStatus();
  std::vector<Fd> sockets = std::exchange(sockets_, {});
  RETURN_IF_ERROR(linked);
  ASSIGN_OR_RETURN(const GatewayRules rules, CompileForGateway(policy_, generation_));
  std::vector<Fd> fds = agent_->TakeFds();
  std::move(sockets.begin(), sockets.end(), std::back_inserter(fds));
  ASSIGN_OR_RETURN(gateway_, GatewayProcess::Start(plan_, rules, fds));
  return loop_->Watch(gateway_->fd(), [this] { OnGateway(); });
}

absl::Status Network::RequireGateway() {
  if (!sockets_.empty()) {
    if (const absl::Status started = StartGateway(); !started.ok()) Fail(started.message());
  }
  if (gateway_) return absl::OkStatus();
  return Error(failure_.empty() ? "the sandbox is waiting for an agent" : failure_);
}

void Network::RejoinAgent() {
  if (awaits_agent_) {
    if (const absl::Status started = StartGateway(); !started.ok()) Fail(started.message());
    return;
  }
  if (!gateway_ || !agent_->Call(GatewayRequest{}).ok()) return;
  std::vector<Fd> fds = agent_->TakeFds();
  // Not the maps: by now it has read a workload's bytes.
  fds.resize(1);
  Send(to_gateway::SetAgent{}, fds).IgnoreError();
}

void Network::OnGateway() {
  const absl::StatusOr<std::optional<GatewayToSupervisor>> message = gateway_->TryReceive();
  if (!message.ok()) return Fail("");
  if (message->has_value()) OnMessage(**message);
}

void Network::OnMessage(const GatewayToSupervisor& message) {
  EventSource* const source = tier_->event_source();
  std::visit(Overloaded{[&](const from_gateway::UploadLimit&) { on_limit_("upload"); },
                        [&](const from_gateway::TokenLimit&) { on_limit_("tokens"); },
                        [&](const from_gateway::Tell& tell) { reporter_.Tell(tell.line); },
                        [&](const from_gateway::Failed& failed) { Fail(failed.line); },
                        [&](const from_gateway::DialPeer& request) {
                          std::vector<Fd> fds;
                          absl::StatusOr<Fd> dialed = DialPeer(request.host, request.port);
                          if (dialed.ok()) fds.push_back(*std::move(dialed));
                          Send(to_gateway::Answer{}, fds).IgnoreError();
                        },
                        [&](const from_gateway::Authorize& request) {
                          if (source == nullptr) return;
                          Send(to_gateway::Answer{PackTicket(source->AuthorizeConnection(
                                   request.number, UnpackTicket(request.ticket)))})
                              .IgnoreError();
                        },
                        [&](const NameReport& name) {
                          if (source == nullptr) return;
                          if (IsHostName(name.host))
                            source->SetName(name.index % PK_MAX_NAMES, name.host,
                                            Address::Parse(name.ip).value_or(Address()));
                          Send(to_gateway::Answer{}).IgnoreError();
                        },
                        [&](const from_gateway::NameChecked& checked) {
                          OnNameChecked(checked.refused_address);
                        },
                        [&](const from_gateway::Question& question) { on_question_(question); },
                        [](const from_gateway::Finished&) {}},
             message);
}

void Network::Fail(absl::string_view cause) {
  if (gateway_) loop_->Forget(gateway_->fd());
  gateway_.reset();
  for (auto& [listener, port] : listeners_) {
    loop_->Forget(listener.get());
    listener.Close();
  }
  failure_ = absl::StrCat("the gateway died", cause.empty() ? "" : ": ", cause);
  reporter_.Tell(failure_ + "; nothing more gets in or out of this sandbox");
  for (const PendingAllowance& waiting : std::exchange(pending_, {})) waiting.done(Error(failure_));
}

absl::Status Network::Send(const SupervisorToGateway& message, const std::vector<Fd>& fds) {
  if (gateway_ && !gateway_->Send(message, fds).ok()) Fail("it stopped answering");
  return gateway_ ? absl::OkStatus() : Error(failure_);
}

absl::Status Network::WatchListener(const std::pair<Fd, uint16_t>& listener) {
  return loop_->Watch(listener.first.get(),
                      [this, &listener] { OnPublished(listener.first, listener.second); });
}

absl::Status Network::Publish(Fd listener, uint16_t port) {
  return WatchListener(listeners_.emplace_back(std::move(listener), port));
}

absl::Status Network::CheckSecretsAbsent(const std::vector<std::string>& texts,
                                         absl::string_view what) const {
  return picket::CheckSecretsAbsent(plan_, texts, what);
}

void Network::OnPublished(const Fd& listener, uint16_t port) {
  Fd client(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (client.valid()) LetIn(std::move(client), port, "");
}

absl::Status Network::AdmitPeers(const std::string& sandbox) {
  sandbox_ = sandbox;
  if (policy_.threat == Threat::kCritical) return absl::OkStatus();
  ASSIGN_OR_RETURN(peers_, ListenForPeers(caller_, sandbox));
  return loop_->Watch(peers_.get(), [this] { OnPeer(); });
}

void Network::OnPeer() {
  std::optional<PeerConnection> call = AcceptPeerConnection(caller_, peers_);
  if (!call || !RequireGateway().ok()) return;
  LetIn(std::move(call->socket), call->port, absl::AsciiStrToLower(call->from) + kPeerDomain);
}

// The gateway has read a workload's bytes, so the policy is asked again.
absl::StatusOr<Fd> Network::DialPeer(const std::string& peer, uint16_t port) {
  const auto has_port = [port](const std::string& text) {
    const PortRange range = PortRange::Parse(text).value();
    return range.first <= port && port <= range.last;
  };
  if (port == PK_GATEWAY_PORT ||
      std::ranges::none_of(policy_.egress, [&](const EgressEntry& entry) {
        return entry.peer && entry.host == peer && std::ranges::any_of(entry.ports, has_port);
      }))
    return Error("it is no peer");
  if (!peer_space_) {
    ASSIGN_OR_RETURN(peer_space_, NetworkNamespace::Create());
  }
  ASSIGN_OR_RETURN(auto ends, ConnectedPair(*peer_space_));
  const std::map<std::string, std::string>& ids = policy_.network.peer_ids;
  RETURN_IF_ERROR(SendToPeer(caller_, ids.contains(peer) ? ids.at(peer) : peer,
                             {sandbox_, port, std::move(ends.second)}));
  return std::move(ends.first);
}

void Network::LetIn(Fd client, uint16_t port, const std::string& peer) {
  inbound_connections_++;
  absl::StatusOr<std::vector<Fd>> sockets = MakeClientSockets(tier_->network());
  if (!sockets.ok()) return reporter_.Tell(std::string(sockets.status().message()));
  sockets->insert(sockets->begin(), std::move(client));
  Send(to_gateway::Publish{port, peer}, *sockets).IgnoreError();
}

absl::Status Network::SetGatewayRules() {
  ASSIGN_OR_RETURN(const GatewayRules rules, CompileForGateway(policy_, ++generation_));
  return Send(to_gateway::SetRules{PackRules(rules)});
}

// The gateway hears first: it waits for rules that are older than the kernel's.
absl::Status Network::ApplyEgress(PolicyRecord change) {
  RETURN_IF_ERROR(SetGatewayRules());
  ASSIGN_OR_RETURN(Tables tables, Compile(tier_->SensorRules(policy_)));
  if (EventSource* event_source = tier_->event_source())
    RETURN_IF_ERROR(event_source->ChangePolicy(generation_));
  change.generation = generation_;
  return agent_->Call(ChangePolicyRequest{std::move(tables.bytes), std::move(change)}).status();
}

absl::Status Network::ChangeEgress(PolicyRecord change, const std::function<void()>& undo) {
  absl::Status applied = RequireGateway();
  if (applied.ok()) applied = ApplyEgress(std::move(change));
  if (applied.ok()) return applied;
  undo();
  SetGatewayRules().IgnoreError();
  if (EventSource* event_source = tier_->event_source())
    event_source->ChangePolicy(generation_).IgnoreError();
  return applied;
}

absl::StatusOr<std::string> Network::CheckAllowance(const AllowNotice& request,
                                                    const std::vector<std::string>& marks) {
  if (policy_.threat == Threat::kCritical) return Error("the threat critical allows no egress");
  RETURN_IF_ERROR(proxy_status_);
  Policy asked;
  RETURN_IF_ERROR(AddEgress({request.allow, {std::make_shared<std::string>("allow")}}, asked));
  const EgressEntry& entry = asked.egress.at(0);
  if (const std::string obstacle = FindObstacle(policy_, entry, marks); !obstacle.empty())
    return Error("cannot allow ", request.allow, ": ", obstacle);
  RETURN_IF_ERROR(RequireGateway());
  return IsHostName(entry.host) ? entry.host : "";
}

void Network::Allow(const AllowNotice& request, const std::vector<std::string>& marks,
                    std::function<void(const absl::Status&)> done) {
  const absl::StatusOr<std::string> host = CheckAllowance(request, marks);
  if (!host.ok() || host->empty()) return done(host.ok() ? AddAllowance(request) : host.status());
  pending_.push_back({request, *host, std::move(done)});
  if (pending_.size() == 1) Send(to_gateway::CheckName{*host}).IgnoreError();
}

void Network::OnNameChecked(const std::string& refused_address) {
  if (pending_.empty()) return;
  const PendingAllowance checked = std::move(pending_.front());
  pending_.pop_front();
  if (!pending_.empty()) Send(to_gateway::CheckName{pending_.front().host}).IgnoreError();
  const std::optional<Address> address = Address::Parse(refused_address);
  checked.done(address ? Error("cannot allow ", checked.request.allow, ": it resolves to ",
                               address->ToString(), ", an internal address; allow that first")
                       : AddAllowance(checked.request));
}

absl::Status Network::AddAllowance(const AllowNotice& request) {
  const Value entry{request.allow, {std::make_shared<std::string>("allow")}};
  const std::string period = request.for_;
  PolicyRecord change{.allow = entry.text, .by = request.by};
  ASSIGN_OR_RETURN(const absl::Duration life,
                   period.empty() ? absl::InfiniteDuration() : ParseDuration(period));
  if (!period.empty()) change.for_ = absl::FormatDuration(life);
  RETURN_IF_ERROR(AddEgress(entry, policy_));
  RETURN_IF_ERROR(ChangeEgress(change, [this] { policy_.egress.pop_back(); }));
  reporter_.Tell(
      absl::StrCat(request.by, " allowed ", entry.text, period.empty() ? "" : " for ", period));
  if (!period.empty())
    loop_->After(life, [this, where = entry.where, change] { Expire(where, change); });
  return absl::OkStatus();
}

void Network::Expire(const Location& entry, PolicyRecord change) {
  std::erase_if(policy_.egress,
                [&entry](const EgressEntry& each) { return each.where.file == entry.file; });
  if (!gateway_) return;
  change.expired = true;
  reporter_.Tell(absl::StrCat("the allowance of ", *change.allow, " expired"));
  if (const absl::Status applied = ApplyEgress(std::move(change)); !applied.ok())
    Fail(applied.message());
}

void Network::Finish(bool flush) {
  if (!gateway_) return;
  // It flushes for up to two seconds.
  SetSocketTimeout(gateway_->fd(), absl::Seconds(flush ? 5 : 3));
  // If it has died just now, its last messages are still to be read.
  gateway_->Send(to_gateway::Finish{flush}).IgnoreError();
  while (gateway_) {
    const absl::StatusOr<GatewayToSupervisor> message = gateway_->Receive();
    if (!message.ok())
      return Fail(absl::IsDeadlineExceeded(message.status()) ? "it stopped answering" : "");
    if (std::holds_alternative<from_gateway::Finished>(*message)) return gateway_.reset();
    OnMessage(*message);
  }
}

}  // namespace picket
