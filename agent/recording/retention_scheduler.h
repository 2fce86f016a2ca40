// Runs the pruner beside the main loop, and tells each sandbox how much its trail takes.
#ifndef PICKET_AGENT_RECORDING_RETENTION_SCHEDULER_H_
#define PICKET_AGENT_RECORDING_RETENTION_SCHEDULER_H_

#include <atomic>
#include <functional>
#include <optional>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "agent/watched_sandbox.h"
#include "audit/trail/pruner.h"

namespace picket {

class RetentionScheduler {
 public:
  explicit RetentionScheduler(const Node& node)
      : state_(node.state),
        loop_(node.loop),
        unfinished_(node.unfinished),
        flush_trails_(node.flush_trails),
        sandboxes_(node.sandboxes),
        pruner_(node.state, node.config.retention, node.key) {}

  // For a run that has ended. Many such calls make one pass.
  void PruneSoon();
  // For a running sandbox whose trail has grown by a piece.
  void PruneNow();
  bool is_busy() const { return thread_.joinable(); }

 private:
  void AwaitPass();

  const StateFolder& state_;
  EventLoop& loop_;
  const UnfinishedTrails& unfinished_;
  std::function<void()> flush_trails_;
  const SandboxIndex& sandboxes_;
  Pruner pruner_;
  Pruned pruned_;
  std::atomic<bool> has_pruned_ = false;
  bool soon_ = false;
  bool again_ = false;
  absl::Duration began_;
  absl::Duration delay_ = absl::Seconds(1);
  std::jthread thread_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_RETENTION_SCHEDULER_H_
