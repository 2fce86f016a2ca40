// Decides which of the node's containers are bound to the sensor, and under which policy.
#ifndef PICKET_AGENT_CONTAINERS_CONTAINER_MANAGER_H_
#define PICKET_AGENT_CONTAINERS_CONTAINER_MANAGER_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "agent/containers/bound_container.h"
#include "agent/containers/discovery.h"
#include "agent/containers/gvisor_gate.h"
#include "agent/containers/kubernetes/cluster.h"
#include "agent/containers/nri/plugin_keeper.h"
#include "agent/containers/policy_sources.h"
#include "agent/containers/policy_updater.h"
#include "sensor/doorbell.h"

namespace picket {

class ContainerManager {
 public:
  ~ContainerManager();

  // Takes a container of an earlier agent's, whether or not this one is configured for containers.
  absl::Status Inherit(const Node& node, const RegistryEntry& entry, InheritedBindings& bindings);
  // Call it once, after all calls of Inherit.
  absl::Status Start(const Node& node);

  // While it is, the agent stays, and keeps its sensor.
  bool IsActive() const { return IsSelecting() || !bound_.empty(); }
  // Also updates the metrics that no event changes.
  StatusRequest::Reply Status() const;
  bool Has(const std::string& sandbox) const { return bound_.contains(sandbox); }
  void FlushTrails();

  // Moves all containers to that sensor.
  absl::Status ReplaceSensor(SensorObjects next);

  absl::StatusOr<SeccompRequest::Reply> Confine(const SeccompRequest& request);
  absl::StatusOr<ContainerRequest::Reply> Admit(const ContainerRequest& request);
  absl::Status PrepareStart(const ContainerStartRequest& request);
  RetireRequest::Reply Retire(const StateFolder& state);
  // An operator's requests, for a container that it has.
  absl::Status Handle(const KillRequest& request);
  absl::Status Handle(const ResumeRequest& request);
  static absl::Status Handle(const AllowRequest& request);

 private:
  using Bound = std::map<std::string, std::unique_ptr<BoundContainer>>;

  // Whether policies are still being put on containers.
  bool IsSelecting() const { return policies_ && !retired_; }
  BoundContainer::Callbacks MakeCallbacks();
  void Report(const Container& container, const std::string& reason, const std::string& message);
  absl::Status Bind(Container container, const EffectivePolicy& effective, Fd stream = {});
  absl::Status BindLate(const Container& found);
  // Null where no policy selects it.
  std::shared_ptr<const EffectivePolicy> PolicyOf(
      const Container& container, PolicySet::Authors authors = PolicySet::Authors::kAll) const;
  // Takes its labels from Kubernetes. Returns whether that knows its pod.
  bool Identify(Container& container) const;
  absl::StatusOr<GvisorGate::Answer> DecideOnGvisor(Container& container);
  void BindGvisor(Container container, Fd stream);
  bool IsTraced(const Pod& pod) const;
  void OnDoorbell();
  void ReconcileOneSoon(const std::string& id, absl::Duration delay);
  void OnNewPolicies();
  void ReconcileSoon();
  Bound::iterator Unbind(Bound::iterator bound);

  std::optional<Node> node_;
  Doorbell doorbell_;
  std::unique_ptr<PolicySources> policies_;
  std::unique_ptr<PolicyUpdater> updater_;
  std::unique_ptr<NriPluginKeeper> nri_;
  std::unique_ptr<Cluster> cluster_;
  std::unique_ptr<GvisorGate> gate_;
  Bound bound_;  // by sandbox
  std::set<std::pair<std::string, absl::Duration>> due_;
  // The gVisor sandboxes that the gate has let in, and that have yet to send a message.
  std::set<std::string> expected_;
  std::unique_ptr<Discovery> discovery_;
  bool pinned_ = false;
  bool retired_ = false;
  bool reconcile_due_ = false;
  bool has_reconciled_ = false;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_CONTAINER_MANAGER_H_
