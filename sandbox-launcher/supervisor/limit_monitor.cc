#include "sandbox-launcher/supervisor/limit_monitor.h"

#include <sys/epoll.h>

namespace picket {

absl::Status LimitMonitor::Watch(EventLoop& loop) {
  ASSIGN_OR_RETURN(memory_events_, cgroup_.WatchMemory());
  ASSIGN_OR_RETURN(pids_events_, cgroup_.WatchPids());
  const auto on_memory = [this, &loop] {
    CheckMemory();
    // Cgroup v1 signals before it picks a victim.
    for (const int delay : {10, 100, 1000})
      loop.After(absl::Milliseconds(delay), [this] { CheckMemory(); });
  };
  const auto on_pids = [this] {
    if (cgroup_.RefusedAFork()) Note("pids");
  };
  RETURN_IF_ERROR(loop.Watch(memory_events_.get(), on_memory, EPOLLIN | EPOLLPRI | EPOLLET));
  return loop.Watch(pids_events_.get(), on_pids, EPOLLPRI | EPOLLET);
}

void LimitMonitor::CheckMemory() {
  if (cgroup_.RanOutOfMemory()) controller_.Kill(RunResult::ByLimit("memory"));
}

void LimitMonitor::Note(const std::string& limit) {
  if (!hit_.insert(limit).second) return;
  Report(limit);
  reporter_.LimitHit(limit);
}

void LimitMonitor::ReportAgain() {
  for (const std::string& limit : hit_) Report(limit);
}

void LimitMonitor::Finish(RunResult& result) {
  if (cgroup_.RefusedAFork()) Note("pids");
  if (limits_.cpus && cgroup_.WasThrottled()) Note("cpus");
  if (result.limit) Note(*result.limit);
  if (!hit_.empty()) result.limits_hit = hit_;
  result.resources = cgroup_.Usage();
}

}  // namespace picket
