#include "sandbox-launcher/supervisor/limit_monitor.h"

#include <sys/epoll.h>

namespace picket {

absl::Status LimitMonitor::Watch() {
  ASSIGN_OR_RETURN(memory_events_, cgroup_.WatchMemory());
  ASSIGN_OR_RETURN(pids_events_, cgroup_.WatchPids());
  const auto on_memory = [this] {
    CheckMemory();
    // Cgroup v1 signals before it picks a victim.
    for (const int delay : {10, 100, 1000})
      loop_.After(absl::Milliseconds(delay), [this] { CheckMemory(); });
  };
  const auto on_pids = [this] {
    if (cgroup_.RefusedAFork()) Note("pids");
  };
  RETURN_IF_ERROR(loop_.Watch(memory_events_.get(), on_memory, EPOLLIN | EPOLLPRI | EPOLLET));
  return loop_.Watch(pids_events_.get(), on_pids, EPOLLPRI | EPOLLET);
}

void LimitMonitor::CheckRoom() {
  const absl::StatusOr<absl::Duration> wait = private_folders_.CheckRoom();
  if (!wait.ok()) return controller_.Kill(RunResult::Failure(wait.status().message()));
  room_timer_.Set(*wait, [this] { CheckRoom(); });
}

void LimitMonitor::CheckMemory(bool vital) {
  const OomWatch::Finding found = oom_.Check(vital);
  if (found == OomWatch::kEndsSandbox) controller_.Kill(RunResult::ByLimit("memory"));
  if (found == OomWatch::kKilledProcess) Note("memory");
}

void LimitMonitor::Note(const std::string& limit) {
  const bool is_first = hit_.insert(limit).second;
  if (is_first) Report(limit);
  // Each process that is killed is news.
  if (is_first || limit == "memory") reporter_.LimitHit(limit, false);
}

void LimitMonitor::ReportAgain() {
  for (const std::string& limit : hit_) Report(limit);
}

void LimitMonitor::Finish(RunResult& result) {
  if (cgroup_.RefusedAFork()) Note("pids");
  if (limits_.cpus && cgroup_.WasThrottled()) Note("cpus");
  if (result.limit) {
    if (hit_.insert(*result.limit).second) Report(*result.limit);
    reporter_.LimitHit(*result.limit, true);
  }
  if (!hit_.empty()) result.limits_hit = hit_;
  result.resources = cgroup_.Usage();
}

}  // namespace picket
