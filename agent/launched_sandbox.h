// The agent's side of one sandbox that `picket run` started: it serves the supervisor and
// operators.
#ifndef PICKET_AGENT_LAUNCHED_SANDBOX_H_
#define PICKET_AGENT_LAUNCHED_SANDBOX_H_

#include <memory>
#include <optional>
#include <vector>

#include "agent/client_connections.h"
#include "agent/ownership.h"
#include "agent/watched_sandbox.h"

namespace picket {

class LaunchedSandbox {
 public:
  LaunchedSandbox(const Node& node, ClientConnections& clients) : node_(node), clients_(clients) {}

  // One of these two comes first. After Inherit it has no supervisor, until Rejoin.
  absl::Status Reserve(ClientId supervisor, ReserveRequest request);
  absl::Status Inherit(const RegistryEntry& entry, InheritedBindings& bindings);
  void Rejoin(ClientId supervisor);

  // The supervisor's messages. Each of these sends any reply itself.
  void Handle(const ArmRequest& request);
  void Handle(const GatewayRequest& request);
  void Handle(const ChangePolicyRequest& request);
  void Handle(const ForwardedEvents& events);
  void Handle(const DenialsRequest& request);
  void Handle(RecordRequest request);
  void Handle(const LimitReport& report);
  void Handle(FrozenReport report);
  void Handle(const ThawedReport& report);
  void Handle(const AllowedReport& report);
  // The object has no further use after this one.
  void Handle(FinishRequest request);

  // An operator's requests. Those to kill or to allow are answered once that has been done.
  void Handle(ClientId client, const KillRequest& request);
  void Handle(ClientId client, const ResumeRequest& request);
  void Handle(ClientId client, const AllowRequest& request);

  // For a supervisor that has died: kills the sandbox. Once nothing is left of it, ends its trail
  // and returns true.
  bool Sweep();
  void Flush();

  std::optional<ClientId> supervisor() const { return supervisor_; }
  const Ownership& ownership() const { return ownership_; }
  WatchedSandbox& watched() { return *watched_; }

 private:
  void Notify(const AgentNotice& notice);

  Node node_;
  ClientConnections& clients_;
  std::optional<ClientId> supervisor_;
  std::vector<AgentNotice> backlog_;  // for the supervisor, when it rejoins
  std::vector<ClientId> awaiting_end_;
  std::vector<ClientId> awaiting_allow_;
  Ownership ownership_;
  std::unique_ptr<WatchedSandbox> watched_;
};

}  // namespace picket

#endif  // PICKET_AGENT_LAUNCHED_SANDBOX_H_
