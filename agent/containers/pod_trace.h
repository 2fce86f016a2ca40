// Judges a gVisor pod by its trace stream, in the agent. A companion holds the stream between
// agents; meanwhile the pod stalls once the stream is full.
#ifndef PICKET_AGENT_CONTAINERS_POD_TRACE_H_
#define PICKET_AGENT_CONTAINERS_POD_TRACE_H_

#include <functional>
#include <memory>

#include "agent/containers/helper_process.h"
#include "agent/watched_sandbox.h"
#include "control/gvisor/trace_event_source.h"
#include "sensor/sandbox_state_map.h"

namespace picket {

class PodTrace : public EventResponder {
 public:
  // Without a `stream`, takes the one that the companion holds. `on_state` is called when the pod
  // is to be killed or frozen.
  static absl::StatusOr<std::unique_ptr<PodTrace>> Create(const Node& node, WatchedSandbox& sandbox,
                                                          const Container& container, Policy policy,
                                                          Fd stream,
                                                          std::function<void()> on_state);
  ~PodTrace() override { node_.loop.Forget(stream_); }

  void CatchUp() { event_source_->CatchUp(); }
  Json Snapshot() { return event_source_->Snapshot(); }
  void Finish() { event_source_->Finish(); }
  // Why it ended the pod, unless a rule did.
  const std::string& failure() const { return failure_; }

 private:
  PodTrace(const Node& node, WatchedSandbox& sandbox, Policy policy, std::function<void()> on_state)
      : node_(node),
        sandbox_(sandbox),
        policy_(std::move(policy)),
        on_state_(std::move(on_state)) {}

  EventLoop& loop() override { return node_.loop; }
  UserspaceEvaluator& docket() override { return *docket_; }
  void EndByRule(size_t rule) override;
  void FreezeByRule(size_t rule) override;
  void EndUnseen(const std::string& cause) override;
  bool IsFrozen() const override { return !sandbox_.entry().frozen.empty(); }
  // A pod's limits are the kubelet's, and it has no init of Picket's.
  void EndByLimit(const std::string& /*limit*/) override {}
  void NoteLimit(const std::string& /*limit*/) override {}
  void KillProcess(int32_t /*pid*/) override {}

  Node node_;
  WatchedSandbox& sandbox_;
  const Policy policy_;
  std::function<void()> on_state_;
  SandboxStateMap kernel_;
  std::unique_ptr<UserspaceEvaluator> docket_;
  std::unique_ptr<TraceEventSource> event_source_;
  int stream_ = -1;  // the witness's, while it is open
  std::string failure_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

// The sensor's doorbell, and the sandbox in this slot.
absl::StatusOr<SandboxStateMap> MapOfSlot(const Sensor& sensor, uint32_t slot);

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_POD_TRACE_H_
