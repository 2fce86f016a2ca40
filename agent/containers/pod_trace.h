// Judges a gVisor pod by its trace stream, in the agent. A helper process holds the stream between
// agents; meanwhile the pod stalls once the stream is full.
#ifndef PICKET_AGENT_CONTAINERS_POD_TRACE_H_
#define PICKET_AGENT_CONTAINERS_POD_TRACE_H_

#include <functional>
#include <memory>

#include "agent/containers/helper_process.h"
#include "agent/watched_sandbox.h"
#include "control/gvisor/trace_event_source.h"

namespace picket {

class PodTrace : public EventResponder {
 public:
  // Without a `stream`, takes the one that the helper process holds. `on_state` is called when the
  // pod is to be killed or frozen.
  static absl::StatusOr<std::unique_ptr<PodTrace>> Create(const Node& node, WatchedSandbox& sandbox,
                                                          const Container& container, Policy policy,
                                                          Fd stream,
                                                          std::function<void()> on_state);
  ~PodTrace() override { node_.loop.Forget(stream_); }

  void CatchUp() { event_source_->CatchUp(); }
  SnapshotRecord Snapshot() { return event_source_->Snapshot(); }
  void Finish() { event_source_->Finish(); }

 private:
  PodTrace(const Node& node, WatchedSandbox& sandbox, Policy policy, std::function<void()> on_state)
      : node_(node),
        sandbox_(sandbox),
        policy_(std::move(policy)),
        on_state_(std::move(on_state)) {}

  EventLoop& loop() override { return node_.loop; }
  UserspaceEvaluator& evaluator() override { return *evaluator_; }
  EventForwarder& forwarder() override { return forwarder_; }
  void EndByRule(size_t rule) override;
  void FreezeByRule(size_t rule) override;
  void EndUnseen(const std::string& cause) override;
  bool IsFrozen() override { return !sandbox_.freezes().empty(); }
  absl::Status Record(const ForwardedEvents& events);

  Node node_;
  WatchedSandbox& sandbox_;
  const Policy policy_;
  std::function<void()> on_state_;
  std::unique_ptr<UserspaceEvaluator> evaluator_;
  EventForwarder forwarder_{std::bind_front(&PodTrace::Record, this)};
  std::unique_ptr<TraceEventSource> event_source_;
  int stream_ = -1;  // the source's, while it is open
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_POD_TRACE_H_
