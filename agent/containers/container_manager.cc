#include "agent/containers/container_manager.h"

#include <spdlog/spdlog.h>

#include <csignal>

#include "absl/strings/match.h"
#include "agent/containers/seccomp_profile.h"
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
          [this](const Container& container, Json fields) {
            if (cluster_) cluster_->ReportStep(container, std::move(fields));
          },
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
        Discovery::Handlers{std::bind_front(&ContainerManager::BindLate, this),
                            [this](const Container& found, const std::string& message) {
                              Report(found, "Unguarded", message);
                            },
                            std::bind_front(&ContainerManager::IsTraced, this),
                            [this] { ReconcileSoon(); }});
  }
  for (const auto& [id, bound] : bound_) {
    bound->Restart();
    if (discovery_ && bound->is_bound()) discovery_->NoteBound(bound->container().id);
  }
  ASSIGN_OR_RETURN(doorbell_, Doorbell::Open(node.sensor.objects().Map("doorbell")));
  RETURN_IF_ERROR(node.loop.Watch(doorbell_.fd(), [this] { OnDoorbell(); }, EPOLLIN | EPOLLET));
  if (!config) return absl::OkStatus();
  ASSIGN_OR_RETURN(policies_, PolicySources::Open(node, *config, [this] { OnNewPolicies(); }));
  updater_ = std::make_unique<PolicyUpdater>(policies_->set(), node.metrics,
                                             std::bind_front(&ContainerManager::Report, this));
  ASSIGN_OR_RETURN(gate_,
                   GvisorGate::Open(node, config->wait,
                                    {std::bind_front(&ContainerManager::DecideOnGvisor, this),
                                     std::bind_front(&ContainerManager::BindGvisor, this)}));
  ReconcileSoon();
  if (config->nri.empty()) {
    NriPluginProcess(node.state, "").Stop();
    return absl::OkStatus();
  }
  nri_ = std::make_unique<NriPluginKeeper>(node, *config);
  return nri_->Start();
}

StatusRequest::Reply ContainerManager::Status() const {
  if (nri_) nri_->Measure();
  return {!cluster_ || (has_reconciled_ && policies_->has_listed()),
          updater_ ? std::optional(updater_->in_force()) : std::nullopt};
}

absl::Status ContainerManager::ReplaceSensor(SensorObjects next) {
  const bool has_other_hooks = next.hooks() != node_->sensor.objects().hooks();
  std::vector<std::string> cgroups;
  for (const auto& [id, bound] : bound_) {
    bound->BeginChange();
    cgroups.push_back(bound->container().cgroup);
  }
  for (const auto& [id, bound] : bound_) bound->AwaitFrozen();
  absl::Status replaced = node_->sensor.Replace(std::move(next), cgroups, node_->state);
  for (const auto& [id, bound] : bound_) {
    bound->EndChange().IgnoreError();
    if (has_other_hooks) bound->ForgetPolicy();
  }
  if (has_other_hooks && policies_) policies_->Reload();
  OnNewPolicies();
  return replaced;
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
  nri_.reset();
  NriPluginProcess(state, "").Stop();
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

// A namespace's owner must not get a container out of the cluster's policies by one that cannot
// hold.
absl::Status ContainerManager::BindLate(const Container& found) {
  const auto effective = PolicyOf(found);
  absl::Status bound = Bind(found, *effective);
  const auto of_cluster = PolicyOf(found, PolicySet::Authors::kOnlyCluster);
  if (bound.ok() || !effective->has_namespace_policies || !of_cluster) return bound;
  RETURN_IF_ERROR(Bind(found, *of_cluster));
  ReconcileSoon();
  return absl::OkStatus();
}

std::shared_ptr<const EffectivePolicy> ContainerManager::PolicyOf(
    const Container& container, PolicySet::Authors authors) const {
  return IsSelecting()
             ? policies_->set().EffectivePolicyOf(container.pod, container.labels, authors)
             : nullptr;
}

absl::StatusOr<SeccompRequest::Reply> ContainerManager::Confine(const SeccompRequest& request) {
  Container container{.pod = PodName::FromAnnotations(request.annotations),
                      .labels = request.labels};
  // It has no cgroup yet, so this stands for its pod's.
  container.cgroup = "pod" + TextOf(request.annotations, "io.kubernetes.cri.sandbox-uid");
  Identify(container);
  const auto effective = PolicyOf(container);
  return SeccompRequest::Reply{
      effective ? AddRefusals(request.profile.value_or(Json()), effective->policy) : std::nullopt};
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
  const auto effective = PolicyOf(container);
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
  if (retired_ || !policies_->set().selection().MaySelect(container.pod))
    return GvisorGate::Answer::kPass;
  if (!container.pod.name.empty() && !Identify(container)) return GvisorGate::Answer::kNotYet;
  const auto effective = PolicyOf(container);
  if (!effective) return GvisorGate::Answer::kPass;
  Policy policy = effective->policy;
  if (absl::Status upheld = AdaptToGvisorPod(policy, container.offline); !upheld.ok()) {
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
  const auto effective = PolicyOf(container);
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
  if (updater_) updater_->OnNewPolicies();
  ReconcileSoon();
}

void ContainerManager::ReconcileSoon() {
  if (std::exchange(reconcile_due_, true)) return;
  node_->loop.After(absl::Milliseconds(10), [this] {
    reconcile_due_ = false;
    if (!IsSelecting()) return;
    updater_->BeginRound();
    for (auto bound = bound_.begin(); bound != bound_.end();) {
      Identify(bound->second->container());
      bound = updater_->Update(*bound->second) ? std::next(bound) : Unbind(bound);
    }
    if (!cluster_ || !cluster_->has_listed()) return;
    policies_->set().NoteSelectedPods(discovery_->Run(*cluster_, policies_->set().selection()));
    has_reconciled_ = true;
  });
}

ContainerManager::Bound::iterator ContainerManager::Unbind(Bound::iterator bound) {
  bound->second->Release(EndReason::kUnselected);
  if (discovery_) discovery_->NoteReleased(bound->second->container().id);
  return bound_.erase(bound);
}

bool ContainerManager::IsTraced(const Pod& pod) const {
  return std::ranges::any_of(bound_, [&pod](const auto& bound) {
    return bound.second->container().under_gvisor && bound.second->container().uid == pod.uid;
  });
}

}  // namespace picket
