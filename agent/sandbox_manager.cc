#include "agent/sandbox_manager.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "agent/while_draining.h"
#include "audit/trail/pieces.h"
#include "control/cgroup_tree.h"

namespace picket {

LaunchedSandbox* SandboxManager::Find(const std::string& name) const {
  const auto found = sandboxes_.find(name);
  return found == sandboxes_.end() ? nullptr : found->second.get();
}

LaunchedSandbox* SandboxManager::OfSupervisor(ClientId client) const {
  const auto found = by_supervisor_.find(client);
  return found == by_supervisor_.end() ? nullptr : found->second;
}

size_t SandboxManager::CountRunning() const {
  return std::ranges::count_if(by_supervisor_,
                               [](const auto& each) { return each.second->watched().is_armed(); });
}

void SandboxManager::Reserve(const Node& node, ClientId supervisor, ReserveRequest request) {
  const std::optional<uid_t> user = Ownership(request.start).served_user();
  const int64_t most = node.config.admit.sandboxes;
  if (user && std::ranges::count(sandboxes_, user, [](const auto& each) {
                return each.second->ownership().served_user();
              }) >= most)
    return clients_.Reply(supervisor, Error("the node lets each user run at most ", most,
                                            " at once (admit.sandboxes); end another sandbox"));
  const std::string name = request.sandbox;
  auto sandbox = std::make_unique<LaunchedSandbox>(node, clients_);
  if (const absl::Status reserved = sandbox->Reserve(supervisor, std::move(request));
      !reserved.ok())
    return clients_.Reply(supervisor, reserved);
  by_supervisor_[supervisor] = sandbox.get();
  sandboxes_[name] = std::move(sandbox);
}

absl::Status SandboxManager::Inherit(const Node& node, const RegistryEntry& entry,
                                     InheritedBindings& bindings) {
  auto sandbox = std::make_unique<LaunchedSandbox>(node, clients_);
  RETURN_IF_ERROR(sandbox->Inherit(entry, bindings));
  sandboxes_[entry.sandbox] = std::move(sandbox);
  return absl::OkStatus();
}

void SandboxManager::AwaitSupervisors(const Node& node) {
  std::vector<std::string> names;
  names.reserve(sandboxes_.size());
  for (const auto& [name, sandbox] : sandboxes_) names.push_back(name);
  for (const std::string& name : names) AwaitSupervisor(node, name);
}

void SandboxManager::AwaitSupervisor(const Node& node, const std::string& name) {
  LaunchedSandbox* sandbox = Find(name);
  if (sandbox == nullptr || sandbox->supervisor()) return;
  if (IsSupervised(node.state, name))
    return loop_.After(absl::Milliseconds(200),
                       [this, node, name] { AwaitSupervisor(node, name); });
  // As a rule this frees its name before the next request. Sweep waits for one that takes longer.
  const std::string cgroup = sandbox->watched().entry().cgroups[0];
  KillCgroup(cgroup).IgnoreError();
  WhileDraining(node, [&cgroup] {
    return AwaitCgroupEvent(cgroup, "populated", 0, absl::Milliseconds(100));
  }).IgnoreError();
  Sweep(name, 0);
}

void SandboxManager::Rejoin(ClientId supervisor, const RejoinRequest& request) {
  for (const auto& [name, sandbox] : sandboxes_) {
    if (sandbox->supervisor() || RunOf(sandbox->watched().entry().trail) != RunOf(request.trail))
      continue;
    by_supervisor_[supervisor] = sandbox.get();
    return sandbox->Rejoin(supervisor);
  }
  clients_.Reply(supervisor, Error("the new agent could not take the sandbox over"));
}

// The replies go first, since releasing the sandbox's map entries need not delay anyone.
void SandboxManager::Finish(LaunchedSandbox& sandbox, FinishRequest request) {
  sandbox.Handle(std::move(request));
  by_supervisor_.erase(*sandbox.supervisor());
  Remove(sandbox.watched().entry().sandbox);
}

void SandboxManager::Remove(const std::string& name) { sandboxes_.erase(sandboxes_.find(name)); }

void SandboxManager::OnClose(ClientId client) {
  LaunchedSandbox* sandbox = OfSupervisor(client);
  if (sandbox == nullptr) return;
  by_supervisor_.erase(client);
  sandbox->watched().controller().Kill(RunResult::Failure("the supervisor died"));
  // Not at once, since a runtime that the supervisor started may still be dying.
  loop_.After(absl::Milliseconds(25),
              [this, name = sandbox->watched().entry().sandbox] { Sweep(name, 0); });
}

void SandboxManager::Sweep(const std::string& name, int tries) {
  constexpr int kPatientTries = 200;
  if (Find(name)->Sweep()) {
    Remove(name);
    return FlushTrails();
  }
  if (tries == kPatientTries) spdlog::warn("processes of {} have not died yet", name);
  loop_.After(absl::Milliseconds(tries < kPatientTries ? 25 : 1000),
              [this, name, tries] { Sweep(name, tries + 1); });
}

void SandboxManager::FlushTrails() {
  for (const auto& [name, sandbox] : sandboxes_) {
    sandbox->Flush();
    if (!sandbox->watched().IsPieceFull() || std::exchange(rotation_due_, true)) continue;
    // Outside whatever is under way, since a rotation drains the ring.
    loop_.After(absl::ZeroDuration(), [this] {
      rotation_due_ = false;
      for (const auto& each : sandboxes_) each.second->watched().RotateIfFull();
      FlushTrails();
    });
  }
}

}  // namespace picket
