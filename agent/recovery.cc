// How one agent takes over from another, which has died or has made way.

#include <spdlog/spdlog.h>

#include <cstdint>
#include <future>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "agent/api/control_socket.h"
#include "agent/server.h"
#include "agent/while_draining.h"
#include "audit/trail/pieces.h"
#include "control/cgroup_tree.h"
#include "sensor/hook_set.h"

namespace picket {

Server::~Server() {
  if (sensor_) sensor_->KeepBindingsOnExit();
}

absl::Status Server::UseSensor(absl::StatusOr<SensorObjects> objects) {
  RETURN_IF_ERROR(objects.status());
  ASSIGN_OR_RETURN(
      std::unique_ptr<Sensor> sensor,
      Sensor::Create(*std::move(objects), [this](const EventView& event) { OnEvent(event); }));
  if (sensor_) loop_.Forget(sensor_->events_fd());
  sensor_ = std::move(sensor);
  const SensorObjects& used = sensor_->objects();
  sensor_is_outdated_ =
      !used.is_of_this_build() || config_.hooks.value_or(used.hooks()) != used.hooks();
  DrainSoon();
  return absl::OkStatus();
}

absl::Status Server::LoadSensor() {
  // The trial decides, but takes a while, and seldom differs from the last agent's.
  auto trial = std::async(std::launch::async, ChooseHooks, config_.hooks);
  const std::optional<HookSet> likely =
      config_.hooks ? std::nullopt : SensorObjects::NotedHooks(state_);
  absl::StatusOr<SensorObjects> objects =
      likely ? SensorObjects::Load(state_, *likely) : Error("no hooks are likely");
  ASSIGN_OR_RETURN(const HookSet hooks, trial.get());
  if (hooks != likely) objects = SensorObjects::Load(state_, hooks);
  return UseSensor(std::move(objects));
}

// Two sensors would judge each event twice, so an inherited one stays until it has no sandbox.
void Server::RenewSensor() {
  const bool in_use = std::any_of(clients_.begin(), clients_.end(), [](const auto& client) {
    return client.second.sandbox != nullptr;
  });
  if (in_use || warden_->IsOnDuty() || !unclaimed_.empty() ||
      !std::exchange(sensor_is_outdated_, false))
    return;
  if (const absl::Status loaded = LoadSensor(); !loaded.ok())
    spdlog::error("the inherited sensor stays: {}", std::string(loaded.message()));
}

absl::Status Server::InheritSandboxes() {
  const std::vector<RegistryEntry> ledger = ReadRegistry(state_);
  absl::StatusOr<SensorObjects> earlier = absl::NotFoundError("no sandbox is running");
  if (!ledger.empty()) earlier = SensorObjects::Reopen(state_);
  RETURN_IF_ERROR(absl::IsNotFound(earlier.status()) ? LoadSensor()
                                                     : UseSensor(std::move(earlier)));
  retention_.emplace(node(), by_cgroup_);
  unfinished_.Recover();
  ASSIGN_OR_RETURN(unclaimed_, sensor_->Inherit());
  std::vector<uint64_t> inherited;
  std::vector<std::unique_ptr<WatchedSandbox>> containers;
  for (const RegistryEntry& entry : ledger) {
    auto sandbox = WatchedSandbox::Inherit(node(), entry, unclaimed_, NotifierOf(entry.sandbox));
    if (sandbox.ok()) {
      if ((*sandbox)->cgroup_id() != 0) by_cgroup_[(*sandbox)->cgroup_id()] = sandbox->get();
      (entry.attached ? containers.emplace_back()
                      : clients_[inherited.emplace_back(++accepted_)].sandbox) =
          *std::move(sandbox);
      continue;
    }
    if (entry.attached) {
      // Its cgroup is its runtime's to remove.
      if (!absl::IsAlreadyExists(sandbox.status())) {
        spdlog::error("ending the container {}, whose trail cannot go on: {}", entry.sandbox,
                      std::string(sandbox.status().message()));
        KillCgroup(entry.cgroups[0]).IgnoreError();
      }
      RemoveRegistryEntry(state_, entry.sandbox);
      continue;
    }
    if (!absl::IsAlreadyExists(sandbox.status()))
      spdlog::error("ending {}, whose trail cannot go on: {}", entry.sandbox,
                    std::string(sandbox.status().message()));
    SweepUnrecorded(entry);
  }
  for (const auto& [run, binding] : unclaimed_) binding->MarkKilled();
  if (!unclaimed_.empty()) loop_.After(absl::Minutes(1), [this] { unclaimed_.clear(); });
  // Only now, since ending one reads the events of all.
  RETURN_IF_ERROR(warden_->Start({node(), config_, by_cgroup_, [this] { retention_->PruneSoon(); }},
                                 std::move(containers)));
  for (const uint64_t number : inherited) AwaitSupervisor(number);
  return absl::OkStatus();
}

void Server::SweepUnrecorded(const RegistryEntry& entry) {
  KillCgroup(entry.cgroups[0]).IgnoreError();
  if (IsPopulated(entry.cgroups[0]) || !RemoveCgroups(entry.cgroups).ok())
    return loop_.After(absl::Milliseconds(100), [this, entry] { SweepUnrecorded(entry); });
  // A new sandbox may have taken its name meanwhile.
  if (FindSupervisor(entry.sandbox) == nullptr && !warden_->Guards(entry.sandbox))
    RemoveRegistryEntry(state_, entry.sandbox);
}

void Server::AwaitSupervisor(uint64_t number) {
  if (!clients_.contains(number)) return;
  const RegistryEntry& entry = clients_.at(number).sandbox->entry();
  if (IsSupervised(state_, entry.sandbox))
    return loop_.After(absl::Milliseconds(200), [this, number] { AwaitSupervisor(number); });
  // As a rule this frees its name before the next request. Sweep waits for one that takes longer.
  KillCgroup(entry.cgroups[0]).IgnoreError();
  WhileDraining(node(), [cgroup = entry.cgroups[0]] {
    return AwaitCgroupEvent(cgroup, "populated", 0, absl::Milliseconds(100));
  }).IgnoreError();
  Sweep(number, 1);
}

absl::StatusOr<Json> Server::Rejoin(uint64_t number, const Json& request) {
  const auto waiting =
      std::find_if(clients_.begin(), clients_.end(), [&request](const auto& client) {
        return client.second.sandbox && !client.second.channel &&
               RunOf(client.second.sandbox->entry().trail) == RunOf(TextOf(request, "trail"));
      });
  if (waiting == clients_.end()) return Error("the new agent could not take the sandbox over");
  Client inherited = std::move(clients_.extract(waiting).mapped());
  Client& client = clients_.at(number);
  inherited.channel = std::move(client.channel);
  client = std::move(inherited);
  for (const Json& notice : std::exchange(client.backlog, {})) client.Tell(notice);
  return Json{{"armed", client.sandbox->cgroup_id() != 0}};
}

void Server::Shutdown() {
  if (std::exchange(shutting_down_, true)) return;
  RemoveControlSocket(state_);
  HandOver(0);
}

// A run that is starting gets a moment to finish doing so.
void Server::HandOver(int tries) {
  constexpr int kPatientTries = 200;
  const bool starting = std::any_of(clients_.begin(), clients_.end(), [](const auto& client) {
    return !client.second.sandbox || client.second.sandbox->cgroup_id() == 0;
  });
  if (tries == 0 || (starting && tries < kPatientTries))
    return loop_.After(absl::Milliseconds(10), [this, tries] { HandOver(tries + 1); });
  sensor_->Drain();
  for (const auto& [cgroup, sandbox] : by_cgroup_) sandbox->HandOver();
  // Reading one gateway's last records drains events of every sandbox.
  FlushTrails();
  loop_.Stop();
}

}  // namespace picket
