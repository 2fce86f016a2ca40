// One guarded container. The agent does for it what a supervisor does for a sandbox.
#ifndef PICKET_AGENT_CONTAINERS_BOUND_CONTAINER_H_
#define PICKET_AGENT_CONTAINERS_BOUND_CONTAINER_H_

#include <functional>
#include <memory>
#include <string>

#include "agent/containers/container.h"
#include "agent/containers/pod_gateway.h"
#include "agent/containers/pod_trace.h"
#include "agent/containers/policy_folder.h"
#include "agent/warden.h"

namespace picket {

class BoundContainer {
 public:
  struct Duties {
    const Warden::Post& post;
    std::string host;  // the node's name, where Kubernetes gives it one
    // Tells the pod's owners.
    std::function<void(const Container&, const std::string& reason, const std::string& message)>
        report;
    // Has Review called soon, outside whatever is under way.
    std::function<void(const std::string& sandbox, absl::Duration delay)> review;
    Recorder::Notify notify;
  };

  // `stream` is for a pod under gVisor.
  static absl::StatusOr<std::unique_ptr<BoundContainer>> Bind(Duties duties, Container container,
                                                              const EffectivePolicy& mandate,
                                                              Fd stream = {});
  static std::unique_ptr<BoundContainer> Inherit(Duties duties,
                                                 std::unique_ptr<WatchedSandbox> sandbox);
  // Leaves the container guarded, for the next agent.
  ~BoundContainer();

  // Puts it under this mandate, if it is not. No instruction of the container's runs under a mix of
  // the two.
  absl::Status Follow(const EffectivePolicy& mandate);
  // Carries out a kill or a freeze that the sensor has begun, and whatever else is due. Returns
  // whether the container has ended, and its trail with it.
  bool Review();
  bool IsStopping() const;
  // Lets it go on unguarded.
  void Release(const std::string& reason);

  void Kill(Json why);
  absl::Status Resume(const std::string& by);
  void Notice(const Json& notice);
  void Flush();

  Container& container() { return container_; }
  bool is_bound() const { return sandbox_->cgroup_id() != 0; }

 private:
  struct CompiledPolicy {
    Policy policy;
    Tables tables;
    Json request;
  };

  BoundContainer(Duties duties, Container container);
  absl::StatusOr<CompiledPolicy> Draft(const EffectivePolicy& mandate) const;
  absl::Status Arm(CompiledPolicy terms, Fd stream);
  // The work is done with the container frozen, unless it has yet to start.
  absl::Status WhileFrozen(const std::function<absl::Status()>& work);
  // Whatever the policy needs beyond the sensor's tables.
  absl::Status StartHelpers(const Policy& policy, Fd stream = {});
  absl::Status RestartHelpers();
  absl::Status Settle(Tables tables);
  absl::Status WatchEnd();
  void Freeze();
  void End(Json end);
  void ReviewSoon(absl::Duration delay = absl::ZeroDuration()) const;
  Coverage coverage() const;
  Freezer freezer();
  // Returns once its processes have stopped.
  absl::Status FreezeFor(FreezeReason reason);
  const Node& node() const { return duties_.post.node; }

  Duties duties_;
  Container container_;
  std::string mandate_;  // its hash
  std::unique_ptr<WatchedSandbox> sandbox_;
  std::unique_ptr<PodGateway> gateway_;
  std::unique_ptr<PodTrace> trace_;
  Fd cgroup_events_;
  bool gateway_died_ = false;
  bool exiting_ = false;
  uint32_t freeze_reasons_ = 0;  // until it is bound, and the sensor keeps them
  Json cause_;                   // of a kill that no rule asked for
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_BOUND_CONTAINER_H_
