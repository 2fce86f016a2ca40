#include "agent/recording/retention_scheduler.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "absl/time/clock.h"
#include "audit/trail/pieces.h"

namespace picket {

void RetentionScheduler::PruneSoon() {
  if (std::exchange(soon_, true)) return;
  loop_.After(delay_, [this] {
    soon_ = false;
    PruneNow();
  });
}

void RetentionScheduler::PruneNow() {
  again_ = is_busy();
  if (again_) return;
  // Of two entries for one run, the first counts.
  std::vector<RunningTrail> running;
  for (const std::string& piece : unfinished_.Paths()) running.push_back({piece});
  const int64_t containers = std::ranges::count_if(
      sandboxes_, [](const auto& each) { return each.second->entry().attached; });
  for (const auto& [cgroup, sandbox] : sandboxes_)
    running.push_back({sandbox->entry().trail, sandbox->trail().budget().BeginPass(
                                                   sandbox->entry().attached ? containers : 0)});
  for (const RegistryEntry& entry : ReadRegistry(state_)) running.push_back({entry.trail});
  began_ = MonotonicNow();
  thread_ = std::jthread([this, running, as_of = absl::Now()](std::stop_token stop) {
    pruned_ = pruner_.Prune(running, as_of, std::move(stop));
    for (const std::string& deletion : pruned_.deletions) spdlog::info("{}", deletion);
    has_pruned_ = true;
  });
  AwaitPass();
}

void RetentionScheduler::AwaitPass() {
  if (!has_pruned_.exchange(false))
    return loop_.After(absl::Milliseconds(10), [this] { AwaitPass(); });
  thread_.join();
  // Slow passes come less often, but one still comes before an idle agent leaves.
  delay_ = std::clamp(50 * (MonotonicNow() - began_), absl::Seconds(1), absl::Milliseconds(2500));
  if (!pruned_.status.ok()) spdlog::error("retention: {}", std::string(pruned_.status.message()));
  for (const auto& [cgroup, sandbox] : sandboxes_) {
    if (const auto stored = pruned_.stored.find(RunOf(sandbox->entry().trail));
        stored != pruned_.stored.end())
      sandbox->trail().budget().EndPass(stored->second);
  }
  flush_trails_();
  if (pruned_.skipped_some) PruneSoon();
  if (again_) PruneNow();
}

}  // namespace picket
