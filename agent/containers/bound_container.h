// One container that the sensor judges. The agent does for it what a supervisor does for a sandbox.
#ifndef PICKET_AGENT_CONTAINERS_BOUND_CONTAINER_H_
#define PICKET_AGENT_CONTAINERS_BOUND_CONTAINER_H_

#include <functional>
#include <memory>
#include <string>

#include "agent/containers/container.h"
#include "agent/containers/pod_gateway.h"
#include "agent/containers/pod_trace.h"
#include "agent/containers/policy_set.h"
#include "agent/watched_sandbox.h"

namespace picket {

class BoundContainer {
 public:
  struct Callbacks {
    // Tells the pod's owners, as a Kubernetes event.
    std::function<void(const Container&, const std::string& reason, const std::string& message)>
        report;
    // Tells a pipeline's command of its step.
    std::function<void(const Container&, Json fields)> report_step;
    // Has Reconcile called after the delay, outside whatever is under way.
    std::function<void(const std::string& sandbox, absl::Duration delay)> reconcile;
  };

  // `stream` is the trace stream of a pod under gVisor.
  static absl::StatusOr<std::unique_ptr<BoundContainer>> Bind(const Node& node, Callbacks callbacks,
                                                              Container container,
                                                              const EffectivePolicy& effective,
                                                              Fd stream = {});
  // Takes over from an earlier agent. Call Restart next, once every sandbox has been inherited.
  static absl::StatusOr<std::unique_ptr<BoundContainer>> Inherit(const Node& node,
                                                                 Callbacks callbacks,
                                                                 const RegistryEntry& entry,
                                                                 InheritedBindings& bindings);
  void Restart();
  // Leaves the container bound, for the next agent.
  ~BoundContainer();

  // Does nothing if it has this policy. No instruction of the container's runs under a mix of the
  // two.
  absl::Status UpdatePolicy(const EffectivePolicy& effective);
  // Takes up the resolver that the engine has given it since the hook. Call it only before its
  // start, since a workload could name any.
  absl::Status FollowResolver();
  // For a change of sensors, during which it must not run. With other hooks its rules have other
  // strengths, so its policy is then put on it anew.
  void BeginChange();
  void AwaitFrozen() const;
  absl::Status EndChange();
  void ForgetPolicy() { policy_hash_.clear(); }

  // Carries out a kill or a freeze that the sensor has begun, and whatever else is due. Returns
  // whether the container has ended, and its trail with it.
  bool Reconcile();
  bool IsStopping() const { return cgroup_events_.valid() && sandbox_->controller().IsStopping(); }
  // Ends its trail, and lets it run on without rules.
  void Release(EndReason reason);

  void Kill(RunResult why);
  absl::Status Resume(const std::string& by);
  void Flush();

  const std::string& policy_hash() const { return policy_hash_; }
  Container& container() { return container_; }
  bool is_bound() const { return sandbox_->is_armed(); }

 private:
  struct CompiledPolicy {
    Policy policy;
    Tables tables;
    ReserveRequest request;
    std::vector<std::string> first_marks;
  };

  BoundContainer(const Node& node, Callbacks callbacks, Container container);
  void TakeSandbox(std::unique_ptr<WatchedSandbox> sandbox);
  absl::StatusOr<CompiledPolicy> CompilePolicy(const EffectivePolicy& effective) const;
  absl::Status Arm(CompiledPolicy compiled, Fd stream);
  // The work is done with the container frozen, unless it has yet to start.
  absl::Status WhileFrozen(const std::function<absl::Status()>& work);
  // Starts what the policy needs besides the sensor's tables: a gateway, or a reader of gVisor's
  // trace.
  absl::Status StartHelpers(const Policy& policy, Fd stream = {});
  absl::Status RestartHelpers();
  absl::Status AdoptProcesses(Tables tables);
  // Says that it is guarded, if the policy is a step's. The step's command waits for that.
  void NoteStep(const EffectivePolicy& effective);
  void InheritMarks(const std::vector<std::string>& marks);
  Json ResultOfStep(const RunResult& result);
  bool Freezes() const { return container_.root_before_start.empty() && !container_.under_gvisor; }
  absl::Status WatchEnd();
  void OnNotice(const AgentNotice& notice);
  void ReportFreeze(const std::string& cause) const;
  void End(RunResult result);
  void ReconcileSoon(absl::Duration delay = absl::ZeroDuration()) const;
  Coverage coverage() const;

  Node node_;
  Callbacks callbacks_;
  Container container_;
  std::string policy_hash_;
  std::unique_ptr<WatchedSandbox> sandbox_;
  std::unique_ptr<PodGateway> gateway_;
  std::unique_ptr<PodTrace> trace_;
  Fd cgroup_events_;
  bool gateway_died_ = false;
  bool exiting_ = false;
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_BOUND_CONTAINER_H_
