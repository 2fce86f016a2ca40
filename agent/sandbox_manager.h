// All of the node's launched sandboxes. It ends and removes those whose supervisors die.
#ifndef PICKET_AGENT_SANDBOX_MANAGER_H_
#define PICKET_AGENT_SANDBOX_MANAGER_H_

#include <map>
#include <memory>
#include <string>

#include "agent/launched_sandbox.h"

namespace picket {

class SandboxManager {
 public:
  explicit SandboxManager(ClientConnections& clients, EventLoop& loop)
      : clients_(clients), loop_(loop) {}

  void Reserve(const Node& node, ClientId supervisor, ReserveRequest request);
  absl::Status Inherit(const Node& node, const RegistryEntry& entry, InheritedBindings& bindings);
  // Call it once all have been inherited. Each is swept unless its supervisor is still alive.
  void AwaitSupervisors(const Node& node);
  void Rejoin(ClientId supervisor, const RejoinRequest& request);
  void Finish(LaunchedSandbox& sandbox, FinishRequest request);
  // Sweeps the client's sandbox, if it had one.
  void OnClose(ClientId client);

  // Null where there is none.
  LaunchedSandbox* Find(const std::string& name) const;
  LaunchedSandbox* OfSupervisor(ClientId client) const;

  // Also rotates those that are due, later.
  void FlushTrails();
  bool empty() const { return sandboxes_.empty(); }
  // How many are armed and have a supervisor.
  size_t CountRunning() const;

 private:
  void AwaitSupervisor(const Node& node, const std::string& name);
  void Sweep(const std::string& name, int tries);
  void Remove(const std::string& name);

  ClientConnections& clients_;
  EventLoop& loop_;
  std::map<std::string, std::unique_ptr<LaunchedSandbox>> sandboxes_;
  std::map<ClientId, LaunchedSandbox*> by_supervisor_;
  bool rotation_due_ = false;
};

}  // namespace picket

#endif  // PICKET_AGENT_SANDBOX_MANAGER_H_
