#include "agent/server.h"

#include <unistd.h>

#include <utility>

#include "agent/api/control_socket.h"
#include "agent/api/reservation.h"
#include "base/text.h"
#include "policy/compile/egress_rules.h"
#include "policy/parse/load.h"

namespace picket {

Server::Server(const StateFolder& state, const AgentConfig& config, const NodeKey& key,
               Metrics& metrics, Outputs& outputs, EventLoop& loop, bool on_demand)
    : state_(state),
      config_(config),
      key_(key),
      metrics_(metrics),
      outputs_(outputs),
      loop_(loop),
      on_demand_(on_demand),
      sensor_(
          state, config, loop, [this](const EventView& event) { OnEvent(event); },
          [this] { FlushTrails(); }),
      clients_(loop, std::bind_front(&Server::Dispatch, this), [this](ClientId client) {
        sandboxes_.OnClose(client);
        if (containers_.IsActive()) RenewSensorIfOutdated();
        LeaveIfIdle();
      }) {}

Server::~Server() {
  if (sensor_.is_started()) sensor_->KeepBindingsOnExit();
}

// It is made anew each time, since the sensor can be replaced.
Node Server::node() {
  return {state_,
          config_,
          key_,
          *sensor_,
          metrics_,
          outputs_,
          loop_,
          syncer_,
          unfinished_,
          by_cgroup_,
          [this] { FlushTrails(); },
          [this] { FlushLater(); },
          [this] { retention_->PruneNow(); },
          [this] { retention_->PruneSoon(); }};
}

absl::Status Server::Start(Fd listener) {
  const std::vector<RegistryEntry> registry = ReadRegistry(state_);
  RETURN_IF_ERROR(sensor_.Start(!registry.empty()));
  retention_.emplace(node());
  RETURN_IF_ERROR(recovery_.Run(node(), registry));
  if (containers_.IsActive()) RenewSensorIfOutdated();
  if (key_.retired() != nullptr) MoveTrailsToNewKey();
  if (!config_.metrics.empty()) {
    ASSIGN_OR_RETURN(const Policy baseline, LoadPolicy({}));
    for (const Policy* policy : {&baseline, &config_.policy})
      metrics_.ExpectViolations(SummarizeRules(RulesInForce(*policy)));
  }
  retention_->PruneSoon();
  LeaveIfIdle();
  return clients_.Listen(std::move(listener));
}

void Server::OnEvent(const EventView& event) {
  const auto sandbox = by_cgroup_.find(event->cgroup);
  if (sandbox == by_cgroup_.end()) return metrics_.CountGap(LossStage::kAgent, 1);
  sandbox->second->OnEvent(event);
}

void Server::FlushTrails() {
  containers_.FlushTrails();
  sandboxes_.FlushTrails();
}

void Server::FlushLater() {
  if (std::exchange(flush_due_, true)) return;
  loop_.After(kFlushInterval, [this] {
    flush_due_ = false;
    FlushTrails();
    sensor_->UnmapRingIfUnused();
  });
}

template <typename Request>
// NOLINTNEXTLINE(performance-unnecessary-value-param): some handlers take it over.
void Server::ServeSupervisor(ClientId client, Request request) {
  LaunchedSandbox* sandbox = sandboxes_.OfSupervisor(client);
  if (sandbox == nullptr) return clients_.Reply(client, Error("no sandbox is reserved"));
  // What the supervisor reports came after the events that are still in the ring.
  sensor_->Drain();
  if constexpr (std::is_same_v<Request, FinishRequest>) {
    sandboxes_.Finish(*sandbox, std::move(request));
  } else {
    sandbox->Handle(std::move(request));
  }
  FlushTrails();
}

template <typename Request>
void Server::ServeOperator(ClientId client, const Request& request) {
  if (containers_.Has(request.sandbox)) {
    const absl::Status permitted = Ownership().Check(request, {});
    return clients_.Reply(client, permitted.ok() ? containers_.Handle(request) : permitted);
  }
  if (LaunchedSandbox* sandbox = sandboxes_.Find(request.sandbox)) {
    const absl::Status permitted = sandbox->ownership().Check(request, sandbox->watched().entry());
    return permitted.ok() ? sandbox->Handle(client, request) : clients_.Reply(client, permitted);
  }
  clients_.Reply(client, Error("no sandbox named ", Quoted(request.sandbox), " is running"));
}

void Server::Dispatch(ClientId client, AgentRequest request) {
  std::visit(
      Overloaded{
          [&](HelloRequest& hello) { clients_.Reply(client, Greet(hello)); },
          [&](StatusRequest&) { clients_.Reply<StatusRequest::Reply>(client, Status()); },
          [&](YieldRequest&) {
            if (on_demand_) Shutdown();
            clients_.Reply(client, on_demand_ ? absl::OkStatus()
                                              : Error("it was started by hand; stop it first"));
          },
          [&](ReserveRequest& reserve) { Reserve(client, std::move(reserve)); },
          [&](RejoinRequest& rejoin) { sandboxes_.Rejoin(client, rejoin); },
          [&](KillRequest& kill) { ServeOperator(client, kill); },
          [&](ResumeRequest& resume) { ServeOperator(client, resume); },
          [&](AllowRequest& allow) { ServeOperator(client, allow); },
          [&](ContainerRequest& container) {
            clients_.Reply(client, containers_.Admit(container));
          },
          [&](ContainerStartRequest& start) {
            clients_.Reply(client, containers_.PrepareStart(start));
          },
          [&](SeccompRequest& seccomp) { clients_.Reply(client, containers_.Confine(seccomp)); },
          [&](RotateKeyRequest&) { clients_.Reply(client, RetireKey()); },
          [&](RetireRequest&) {
            clients_.Reply<RetireRequest::Reply>(client, containers_.Retire(state_));
          },
          [&](auto& of_supervisor) { ServeSupervisor(client, std::move(of_supervisor)); }},
      request);
}

absl::StatusOr<HelloRequest::Reply> Server::Greet(const HelloRequest& request) {
  RenewSensorIfOutdated();
  if (request.version != kProtocolVersion && request.version != kOldestProtocolVersion)
    return Error("the running agent (process ", getpid(),
                 ") is of another version of Picket; let its sandboxes finish, or stop it");
  return HelloRequest::Reply{sensor_->objects().hooks(), config_.named_file};
}

StatusRequest::Reply Server::Status() {
  metrics_.SetSensor(NameIn(kHookSetNames, sensor_->objects().hooks()), sensor_.is_outdated());
  for (const auto& [map, used, capacity] : sensor_->Fill()) metrics_.SetFill(map, used, capacity);
  std::map<std::string, int> frozen;
  for (const auto& [cgroup, sandbox] : by_cgroup_)
    frozen[sandbox->trail().tier()] += sandbox->freezes().empty() ? 0 : 1;
  metrics_.SetFrozen(frozen);
  outputs_.Measure();
  return containers_.Status();
}

void Server::Reserve(ClientId client, ReserveRequest request) {
  if (sandboxes_.OfSupervisor(client) != nullptr)
    return clients_.Reply(client, Error("a supervisor has only one sandbox"));
  if (sandboxes_.Find(request.sandbox) != nullptr || containers_.Has(request.sandbox))
    return clients_.Reply(
        client, Error("a sandbox named ", Quoted(request.sandbox), " is running already"));
  sandboxes_.Reserve(node(), client, std::move(request));
}

absl::Status Server::RetireKey() {
  RETURN_IF_ERROR(key_.Retire(state_));
  has_retired_key_ = true;
  Shutdown();
  return absl::OkStatus();
}

// Each piece of a trail has one key.
void Server::MoveTrailsToNewKey() {
  size_t moved = 0;
  for (const auto& [cgroup, sandbox] : SandboxIndex(by_cgroup_)) {
    if (sandbox->trail().has_retired_key()) sandbox->Rotate();
    moved += sandbox->trail().has_retired_key() ? 0 : 1;
  }
  if (moved == ReadRegistry(state_).size() && unfinished_.Paths().empty())
    NodeKey::ForgetRetired(state_);
}

// A supervisor keeps its sandbox's sensor loaded while no agent runs, and cannot be given another.
void Server::RenewSensorIfOutdated() {
  if (!sensor_.is_outdated() || !sandboxes_.empty() || recovery_.has_unclaimed()) return;
  if (!containers_.IsActive()) return sensor_.Renew();
  sensor_.RenewInPlace(std::bind_front(&ContainerManager::ReplaceSensor, &containers_));
}

void Server::LeaveIfIdle() {
  if (clients_.size() > 0 || !on_demand_) return;
  loop_.After(kIdleLife, [this, accepted = clients_.accepted()] {
    if (accepted != clients_.accepted()) return;
    if (!sandboxes_.empty() || containers_.IsActive() || retention_->is_busy() ||
        unfinished_.IsWorthWaitingFor())
      return LeaveIfIdle();
    loop_.Stop();
  });
}

void Server::Shutdown() {
  if (std::exchange(shutting_down_, true)) return;
  RemoveControlSocket(state_);
  HandOver(0);
}

// A run that is starting gets a moment to finish doing so.
void Server::HandOver(int tries) {
  constexpr int kPatientTries = 200;
  if (tries == 0 || (clients_.size() > sandboxes_.CountRunning() && tries < kPatientTries))
    return loop_.After(absl::Milliseconds(10), [this, tries] { HandOver(tries + 1); });
  sensor_->Drain();
  for (const auto& [cgroup, sandbox] : by_cgroup_) sandbox->HandOver();
  // Reading one gateway's last records drains events of every sandbox.
  FlushTrails();
  loop_.Stop();
}

}  // namespace picket
