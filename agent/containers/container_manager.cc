#include "agent/containers/container_manager.h"

#include <spdlog/spdlog.h>

#include <csignal>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "agent/containers/bound_container.h"
#include "agent/containers/discovery.h"
#include "agent/containers/gvisor_gate.h"
#include "agent/containers/kubernetes/cluster.h"
#include "base/files.h"
#include "base/text.h"
#include "control/cgroup_tree.h"
#include "policy/compile/pod.h"

namespace picket {

namespace {

class ContainerWarden : public Warden {
 public:
  ~ContainerWarden() override {
    // With nothing to guard, the hook alone keeps selected containers from starting.
    if (pinned_ && guards_.empty()) SensorObjects::Unpin(post_->node.state, false);
  }

  absl::Status Start(const Post& post,
                     std::vector<std::unique_ptr<WatchedSandbox>> inherited) override {
    const Node& node = post_.emplace(post).node;
    const std::optional<ContainersConfig>& config = post.config.containers;
    if (!config && inherited.empty()) return absl::OkStatus();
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
              std::bind_front(&ContainerWarden::IsTraced, this), [this] { ReconcileSoon(); }});
    }
    for (std::unique_ptr<WatchedSandbox>& sandbox : inherited) {
      const std::string id = sandbox->entry().sandbox;
      Enrol(BoundContainer::Inherit(DutiesFor(id), std::move(sandbox)));
    }
    ASSIGN_OR_RETURN(kernel_, MapOfSlot(node.sensor, 0));
    RETURN_IF_ERROR(
        node.loop.Watch(kernel_.doorbell(), [this] { OnDoorbell(); }, EPOLLIN | EPOLLET));
    if (!config) return absl::OkStatus();
    ASSIGN_OR_RETURN(policies_, PolicyFolder::Open(node, post.config, [this] { OnNewPolicies(); }));
    ASSIGN_OR_RETURN(gate_,
                     GvisorGate::Open(node, config->wait,
                                      {std::bind_front(&ContainerWarden::DecideOnGvisor, this),
                                       std::bind_front(&ContainerWarden::BindGvisor, this)}));
    ReconcileSoon();
    return absl::OkStatus();
  }

  bool IsOnDuty() const override { return IsChoosing() || !guards_.empty(); }
  bool IsReady() const override { return !cluster_ || has_reconciled_; }
  bool Guards(const std::string& sandbox) const override { return guards_.contains(sandbox); }

  void Notice(const std::string& sandbox, const Json& notice) override {
    if (Guards(sandbox)) guards_.at(sandbox)->Notice(notice);
  }

  void FlushTrails() override {
    for (const auto& [id, guard] : guards_) guard->Flush();
  }

  absl::StatusOr<Json> Handle(const Json& request) override {
    const std::string op = TextOf(request, "op");
    if (op == "container") return Admit(request);
    if (op == "retire") return Retire();
    BoundContainer& guard = *guards_.at(TextOf(request, "sandbox"));
    if (op == "allow") return Error("a container's egress is its policies' to change");
    if (op == "resume") RETURN_IF_ERROR(guard.Resume(TextOf(request, "by")));
    if (op == "kill") guard.Kill({{"reason", "operator"}, {"by", TextOf(request, "by")}});
    ReconcileSoon();
    return Json::object();
  }

 private:
  bool IsChoosing() const { return policies_ && !retired_; }

  BoundContainer::Duties DutiesFor(const std::string& sandbox) {
    return {*post_, cluster_ ? post_->config.containers->kubernetes->node : "",
            std::bind_front(&ContainerWarden::Report, this),
            std::bind_front(&ContainerWarden::ReviewSoon, this),
            [this, sandbox](const Json& notice) { Notice(sandbox, notice); }};
  }

  void Report(const Container& container, const std::string& reason, const std::string& message) {
    spdlog::warn("{} {} {}: {}", container.SandboxId(), Printable(container.pod.ToString()),
                 Printable(container.name), Printable(message));
    if (cluster_) cluster_->Report(container, reason, message);
  }

  void Enrol(std::unique_ptr<BoundContainer> guard) {
    const Container& container = guard->container();
    if (discovery_ && guard->is_bound()) discovery_->NoteBound(container.id);
    guards_[container.SandboxId()] = std::move(guard);
  }

  absl::Status Bind(Container container, const EffectivePolicy& mandate, Fd stream = {}) {
    const std::string id = container.SandboxId();
    // An engine gives a restarted container its old ID.
    if (Guards(id) && guards_.at(id)->Review()) guards_.erase(id);
    if (Guards(id))
      return guards_.at(id)->container().cgroup == container.cgroup
                 ? absl::OkStatus()
                 : Error("another container has the ID ", id);
    if (access(absl::StrCat(post_->node.state.running(), "/", id).c_str(), F_OK) == 0)
      return Error("a sandbox named ", Quoted(id), " is running already");
    ASSIGN_OR_RETURN(auto guard, BoundContainer::Bind(DutiesFor(id), std::move(container), mandate,
                                                      std::move(stream)));
    Enrol(std::move(guard));
    return absl::OkStatus();
  }

  // Takes its labels from Kubernetes, where that knows its pod.
  bool Identify(Container& container) const {
    const Pod* pod = cluster_ ? cluster_->Find(container.pod, container.cgroup) : nullptr;
    if (pod == nullptr) return false;
    container.labels = pod->labels;
    container.uid = pod->uid;
    return true;
  }

  absl::StatusOr<Json> Admit(const Json& request) {
    Json unsettled = {{"settled", false}};
    Json settled = {{"settled", true}};
    if (!policies_) return unsettled;
    ASSIGN_OR_RETURN(Container container, Container::Starting(request));
    if (!Identify(container) && !request.contains("labels")) return unsettled;
    const auto mandate =
        retired_ ? nullptr : policies_->EffectivePolicyOf(container.pod, container.labels);
    if (!mandate) return settled;
    if (ReadProcessList(container.pid, "cmdline").at(0).starts_with("runsc-")) {
      const bool traced = std::ranges::any_of(guards_, [&](const auto& guard) {
        return guard.second->container().pid == container.pid;
      });
      if (traced || expected_.contains(container.pod.ToString() + container.uid) ||
          expected_.contains(container.id))
        return settled;
      return Error("a policy selects this container, but its gVisor is not set up to be traced");
    }
    if (FieldOf(request, "shares_root") == true)
      return Error("a container whose root is the node's cannot be told from its runtime");
    if (MembersOf(container.cgroup) != std::vector{container.pid})
      return Error("the container has no cgroup v2 group of its own");
    RETURN_IF_ERROR(Bind(std::move(container), *mandate));
    return settled;
  }

  absl::StatusOr<GvisorGate::Answer> DecideOnGvisor(Container& container) {
    if (retired_ || !policies_->selection().MaySelect(container.pod))
      return GvisorGate::Answer::kPass;
    if (!container.pod.name.empty() && !Identify(container)) return GvisorGate::Answer::kNotYet;
    const auto mandate = policies_->EffectivePolicyOf(container.pod, container.labels);
    if (!mandate) return GvisorGate::Answer::kPass;
    Policy policy = mandate->policy;
    if (absl::Status upheld = AdaptToGvisorPod(policy); !upheld.ok()) {
      Report(container, "Refused", std::string(upheld.message()));
      return upheld;
    }
    const std::string key =
        container.pod.name.empty() ? container.id : container.pod.ToString() + container.uid;
    expected_.insert(key);
    post_->node.loop.After(absl::Minutes(1), [this, key] { expected_.erase(key); });
    return GvisorGate::Answer::kGuard;
  }

  void BindGvisor(Container container, Fd stream) {
    const auto mandate =
        retired_ ? nullptr : policies_->EffectivePolicyOf(container.pod, container.labels);
    if (!mandate) return;
    container.cgroup = CgroupOfProcess(container.pid).value_or("");
    // A kill must reach nothing else.
    const bool has_own = absl::StrContains(NameOf(container.cgroup), container.id) ||
                         IsCgroupOfPod(container.cgroup, container.uid);
    const absl::Status bound = has_own ? Bind(container, *mandate, std::move(stream))
                                       : Error("it has no cgroup v2 group of its own");
    if (bound.ok()) return;
    kill(container.pid, SIGKILL);
    Report(container, "Killed", absl::StrCat("Picket cannot guard it: ", bound.message()));
  }

  Json Retire() {
    const size_t released = guards_.size();
    retired_ = true;
    Selection::Remove(post_->node.state);
    for (; !guards_.empty(); guards_.erase(guards_.begin()))
      guards_.begin()->second->Release("retired");
    SensorObjects::Unpin(post_->node.state, true);
    return {{"released", released}};
  }

  void OnDoorbell() {
    for (const auto& [id, guard] : guards_) {
      if (guard->IsStopping()) ReviewSoon(id, absl::ZeroDuration());
    }
    kernel_.AnswerDoorbell();
  }

  void ReviewSoon(const std::string& id, absl::Duration delay) {
    const std::pair due(id, delay);
    if (!reviews_.insert(due).second) return;
    post_->node.loop.After(delay, [this, due] {
      reviews_.erase(due);
      if (Guards(due.first) && guards_.at(due.first)->Review()) guards_.erase(due.first);
    });
  }

  void OnNewPolicies() {
    refused_changes_.clear();
    ReconcileSoon();
  }

  void ReconcileSoon() {
    if (std::exchange(reconcile_due_, true)) return;
    post_->node.loop.After(absl::Milliseconds(10), [this] {
      reconcile_due_ = false;
      if (!IsChoosing()) return;
      for (auto guard = guards_.begin(); guard != guards_.end();)
        guard = Follow(*guard->second) ? std::next(guard) : Dismiss(guard);
      if (!cluster_ || !cluster_->has_listed()) return;
      policies_->NoteSelectedPods(discovery_->Run(*cluster_, policies_->selection()));
      has_reconciled_ = true;
    });
  }

  using Guarded = std::map<std::string, std::unique_ptr<BoundContainer>>;

  Guarded::iterator Dismiss(Guarded::iterator guard) {
    guard->second->Release("unselected");
    if (discovery_) discovery_->NoteReleased(guard->second->container().id);
    return guards_.erase(guard);
  }

  // Returns whether a policy still selects it.
  bool Follow(BoundContainer& guard) {
    Container& container = guard.container();
    Identify(container);
    const auto mandate = policies_->EffectivePolicyOf(container.pod, container.labels);
    if (!mandate) return false;
    const std::string change = container.id + mandate->hash;
    if (refused_changes_.contains(change)) return true;
    if (const absl::Status followed = guard.Follow(*mandate);
        !followed.ok() && IsPopulated(container.cgroup)) {
      refused_changes_.insert(change);
      post_->node.metrics.CountPolicyLoad(false);
      Report(container, "PolicyRefused",
             absl::StrCat("It stays under its last policy: ", followed.message()));
    }
    return true;
  }

  bool IsTraced(const Pod& pod) const {
    return std::ranges::any_of(guards_, [&pod](const auto& guard) {
      return guard.second->container().under_gvisor && guard.second->container().uid == pod.uid;
    });
  }

  std::optional<Post> post_;
  SandboxStateMap kernel_;
  std::unique_ptr<PolicyFolder> policies_;
  std::unique_ptr<Cluster> cluster_;
  std::unique_ptr<GvisorGate> gate_;
  Guarded guards_;  // by sandbox
  std::set<std::pair<std::string, absl::Duration>> reviews_;
  std::set<std::string> refused_changes_;
  std::set<std::string>
      expected_;  // gVisor sandboxes that the gate has let in, and that have yet to speak
  std::unique_ptr<Discovery> discovery_;
  bool pinned_ = false;
  bool retired_ = false;
  bool reconcile_due_ = false;
  bool has_reconciled_ = false;
};

}  // namespace

std::unique_ptr<Warden> MakeContainerWarden() { return std::make_unique<ContainerWarden>(); }

}  // namespace picket
