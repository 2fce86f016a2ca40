#include "agent/containers/container_manager.h"

#include <spdlog/spdlog.h>

#include <csignal>

#include "absl/strings/match.h"
#include "base/files.h"
#include "base/text.h"
#include "control/cgroup_tree.h"
#include "policy/compile/pod.h"

namespace picket {

ContainerManager::~ContainerManager() {
  // With no container bound, the hook alone keeps selected containers from starting.
  if (pinned_ && bound_.empty()) SensorObjects::Unpin(node_->state, false);
}

BoundContainer::Callbacks ContainerManager::MakeCallbacks() {
  return {std::bind_front(&ContainerManager::Report, this),
          std::bind_front(&ContainerManager::ReconcileOneSoon, this)};
}

absl::Status ContainerManager::Inherit(const Node& node, const RegistryEntry& entry,
                                       InheritedBindings& bindings) {
  ASSIGN_OR_RETURN(auto bound, BoundContainer::Inherit(node, MakeCallbacks(), entry, bindings));
  bound_[bound->container().SandboxId()] = std::move(bound);
  return absl::OkStatus();
}

absl::Status ContainerManager::Start(const Node& node) {
  node_.emplace(node);
  const std::optional<ContainersConfig>& config = node.config.containers;
  if (!config && bound_.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(node.sensor.objects().Pin(node.state));
  pinned_ = true;
  if (config && config->kubernetes) {
    cluster_ = std::make_unique<Cluster>(node, *config->kubernetes, [this] { ReconcileSoon(); });
    discovery_ = std::make_unique<Discovery>(
        node, config->cgroups,
        Discovery::Handlers{
            [this](const Container& found) {
              return Bind(found, *policies_->EffectivePolicyOf(found.pod, found.labels));
            },
            [this](const Container& found, const std::string& message) {
              Report(found, "Unguarded", message);
            },
            std::bind_front(&ContainerManager::IsTraced, this), [this] { ReconcileSoon(); }});
  }
  for (const auto& [id, bound] : bound_) {
    bound->Restart();
    if (discovery_ && bound->is_bound()) discovery_->NoteBound(bound->container().id);
  }
  ASSIGN_OR_RETURN(doorbell_, Doorbell::Open(node.sensor.objects().Map("doorbell")));
  RETURN_IF_ERROR(node.loop.Watch(doorbell_.fd(), [this] { OnDoorbell(); }, EPOLLIN | EPOLLET));
  if (!config) return absl::OkStatus();
  ASSIGN_OR_RETURN(policies_, PolicyFolder::Open(node, node.config, [this] { OnNewPolicies(); }));
  ASSIGN_OR_RETURN(gate_,
                   GvisorGate::Open(node, config->wait,
                                    {std::bind_front(&ContainerManager::DecideOnGvisor, this),
                                     std::bind_front(&ContainerManager::BindGvisor, this)}));
  ReconcileSoon();
  return absl::OkStatus();
}

void ContainerManager::FlushTrails() {
  for (const auto& [id, bound] : bound_) bound->Flush();
}

absl::Status ContainerManager::Handle(const KillRequest& request) {
  bound_.at(request.sandbox)->Kill(RunResult::ByOperator(request.by));
  return absl::OkStatus();
}

absl::Status ContainerManager::Handle(const ResumeRequest& request) {
  // A change of policy waits while a rule has it frozen.
  ReconcileSoon();
  return bound_.at(request.sandbox)->Resume(request.by);
}

absl::Status ContainerManager::Handle(const AllowRequest& /*request*/) {
  return Error("a container's egress is its policies' to change");
}

RetireRequest::Reply ContainerManager::Retire(const StateFolder& state) {
  const size_t released = bound_.size();
  retired_ = true;
  Selection::Remove(state);
  for (; !bound_.empty(); bound_.erase(bound_.begin()))
    bound_.begin()->second->Release(EndReason::kRetired);
  SensorObjects::Unpin(state, true);
  return {released};
}

void ContainerManager::Report(const Container& container, const std::string& reason,
                              const std::string& message) {
  spdlog::warn("{} {} {}: {}", container.SandboxId(), Printable(container.pod.ToString()),
               Printable(container.name), Printable(message));
  if (cluster_) cluster_->Report(container, reason, message);
}

absl::Status ContainerManager::Bind(Container container, const EffectivePolicy& effective,
                                    Fd stream) {
  const std::string id = container.SandboxId();
  // An engine gives a restarted container its old ID.
  if (Has(id) && bound_.at(id)->Reconcile()) bound_.erase(id);
  if (Has(id))
    return bound_.at(id)->container().cgroup == container.cgroup
               ? absl::OkStatus()
               : Error("another container has the ID ", id);
  if (access(absl::StrCat(node_->state.running(), "/", id).c_str(), F_OK) == 0)
    return Error("a sandbox named ", Quoted(id), " is running already");
  ASSIGN_OR_RETURN(auto bound, BoundContainer::Bind(*node_, MakeCallbacks(), std::move(container),
                                                    effective, std::move(stream)));
  if (discovery_) discovery_->NoteBound(bound->container().id);
  bound_[id] = std::move(bound);
  return absl::OkStatus();
}

bool ContainerManager::Identify(Container& container) const {
  const Pod* pod = cluster_ ? cluster_->Find(container.pod, container.cgroup) : nullptr;
  if (pod == nullptr) return false;
  container.labels = pod->labels;
  container.uid = pod->uid;
  return true;
}

absl::StatusOr<ContainerRequest::Reply> ContainerManager::Admit(const ContainerRequest& request) {
  constexpr ContainerRequest::Reply kUnsettled{false};
  constexpr ContainerRequest::Reply kSettled{true};
  if (!policies_) return kUnsettled;
  ASSIGN_OR_RETURN(Container container, Container::Starting(request));
  if (!Identify(container) && !request.labels) return kUnsettled;
  const auto effective =
      retired_ ? nullptr : policies_->EffectivePolicyOf(container.pod, container.labels);
  if (!effective) return kSettled;
  if (ReadProcessList(container.pid, "cmdline").at(0).starts_with("runsc-")) {
    const bool traced = std::ranges::any_of(
        bound_, [&](const auto& bound) { return bound.second->container().pid == container.pid; });
    if (traced || expected_.contains(container.pod.ToString() + container.uid) ||
        expected_.contains(container.id))
      return kSettled;
    return Error("a policy selects this container, but its gVisor is not set up to be traced");
  }
  if (request.shares_root)
    return Error("a container whose root is the node's cannot be told from its runtime");
  if (MembersOf(container.cgroup) != std::vector{container.pid})
    return Error("the container has no cgroup v2 group of its own");
  RETURN_IF_ERROR(Bind(std::move(container), *effective));
  return kSettled;
}

absl::Status ContainerManager::PrepareStart(const ContainerStartRequest& request) {
  const auto found = bound_.find(Container{.id = request.id}.SandboxId());
  return found == bound_.end() ? absl::OkStatus() : found->second->FollowResolver();
}

absl::StatusOr<GvisorGate::Answer> ContainerManager::DecideOnGvisor(Container& container) {
  if (retired_ || !policies_->selection().MaySelect(container.pod))
    return GvisorGate::Answer::kPass;
  if (!container.pod.name.empty() && !Identify(container)) return GvisorGate::Answer::kNotYet;
  const auto effective = policies_->EffectivePolicyOf(container.pod, container.labels);
  if (!effective) return GvisorGate::Answer::kPass;
  Policy policy = effective->policy;
  if (absl::Status upheld = AdaptToGvisorPod(policy); !upheld.ok()) {
    Report(container, "Refused", std::string(upheld.message()));
    return upheld;
  }
  const std::string key =
      container.pod.name.empty() ? container.id : container.pod.ToString() + container.uid;
  expected_.insert(key);
  node_->loop.After(absl::Minutes(1), [this, key] { expected_.erase(key); });
  return GvisorGate::Answer::kGuard;
}

void ContainerManager::BindGvisor(Container container, Fd stream) {
  const auto effective =
      retired_ ? nullptr : policies_->EffectivePolicyOf(container.pod, container.labels);
  if (!effective) return;
  container.cgroup = CgroupOfProcess(container.pid).value_or("");
  // A kill must reach nothing else.
  const bool has_own = absl::StrContains(NameOf(container.cgroup), container.id) ||
                       IsCgroupOfPod(container.cgroup, container.uid);
  const absl::Status binding = has_own ? Bind(container, *effective, std::move(stream))
                                       : Error("it has no cgroup v2 group of its own");
  if (binding.ok()) return;
  kill(container.pid, SIGKILL);
  Report(container, "Killed", absl::StrCat("Picket cannot guard it: ", binding.message()));
}

void ContainerManager::OnDoorbell() {
  for (const auto& [id, bound] : bound_) {
    if (bound->IsStopping()) ReconcileOneSoon(id, absl::ZeroDuration());
  }
  doorbell_.Acknowledge();
}

void ContainerManager::ReconcileOneSoon(const std::string& id, absl::Duration delay) {
  const std::pair due(id, delay);
  if (!due_.insert(due).second) return;
  node_->loop.After(delay, [this, due] {
    due_.erase(due);
    if (Has(due.first) && bound_.at(due.first)->Reconcile()) bound_.erase(due.first);
  });
}

void ContainerManager::OnNewPolicies() {
  refused_changes_.clear();
  ReconcileSoon();
}

void ContainerManager::ReconcileSoon() {
  if (std::exchange(reconcile_due_, true)) return;
  node_->loop.After(absl::Milliseconds(10), [this] {
    reconcile_due_ = false;
    if (!IsSelecting()) return;
    for (auto bound = bound_.begin(); bound != bound_.end();)
      bound = UpdatePolicy(*bound->second) ? std::next(bound) : Unbind(bound);
    if (!cluster_ || !cluster_->has_listed()) return;
    policies_->NoteSelectedPods(discovery_->Run(*cluster_, policies_->selection()));
    has_reconciled_ = true;
  });
}

ContainerManager::Bound::iterator ContainerManager::Unbind(Bound::iterator bound) {
  bound->second->Release(EndReason::kUnselected);
  if (discovery_) discovery_->NoteReleased(bound->second->container().id);
  return bound_.erase(bound);
}

bool ContainerManager::UpdatePolicy(BoundContainer& bound) {
  Container& container = bound.container();
  Identify(container);
  const auto effective = policies_->EffectivePolicyOf(container.pod, container.labels);
  if (!effective) return false;
  const std::string change = container.id + effective->hash;
  if (refused_changes_.contains(change)) return true;
  if (const absl::Status updated = bound.UpdatePolicy(*effective);
      !updated.ok() && IsPopulated(container.cgroup)) {
    refused_changes_.insert(change);
    node_->metrics.CountPolicyLoad(false);
    Report(container, "PolicyRefused",
           absl::StrCat("It stays under its last policy: ", updated.message()));
  }
  return true;
}

bool ContainerManager::IsTraced(const Pod& pod) const {
  return std::ranges::any_of(bound_, [&pod](const auto& bound) {
    return bound.second->container().under_gvisor && bound.second->container().uid == pod.uid;
  });
}

}  // namespace picket
