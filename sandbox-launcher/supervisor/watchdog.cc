#include "sandbox-launcher/supervisor/watchdog.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <thread>

#include "absl/strings/match.h"
#include "base/channel.h"
#include "base/child.h"
#include "base/event_loop.h"
#include "base/files.h"
#include "control/cgroup_tree.h"

namespace picket {

namespace {

// A copy of a pipe or a socket would keep its other end from seeing it close.
void CloseAllBut(std::vector<int> kept) {
  std::ranges::sort(kept);
  unsigned first = 0;
  for (const int fd : kept) {
    if (static_cast<unsigned>(fd) > first) close_range(first, fd - 1, 0);
    first = fd + 1;
  }
  close_range(first, ~0U, 0);
  // Takes up the standard descriptors, which would otherwise go to the next files opened.
  while (open("/dev/null", O_RDWR) < STDERR_FILENO) {
  }
}

class WatchdogLoop {
 public:
  WatchdogLoop(Watchdog::Parts& parts, EventLoop& loop, int reports, int supervisor_stat)
      : parts_(parts), loop_(loop), reports_(reports), supervisor_stat_(supervisor_stat) {}

  absl::Status Run(absl::Duration cpu_before) {
    const Limits& limits = parts_.limits;
    if (limits.timeout) loop_.After(*limits.timeout, [this] { PassLimit("timeout"); });
    if (limits.cpu_time) CheckCpuTime(cpu_before + *limits.cpu_time);
    if (parts_.disk != nullptr) {
      std::thread([this] {
        parts_.disk->AwaitPassing();
        PassLimit("disk");
      }).detach();
    }
    if (parts_.has_runtime) CheckSupervisor();
    if (parts_.fences) {
      // Until the freeze the file is unprotected, so this must not wait for a processor.
      const sched_param lowest{1};
      sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &lowest);
      RETURN_IF_ERROR(loop_.Watch(parts_.fences->fd(), [this] {
        if (parts_.fences->TakeChanges()) RestoreFences();
      }));
    }
    loop_.Run();
    return absl::OkStatus();
  }

 private:
  void Report(WatchdogReport::Type type, absl::string_view text = "") const {
    WatchdogReport report{type};
    text.copy(report.text.data(), report.text.size() - 1);
    send(reports_, &report, sizeof(report), MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  void Kill() const { KillCgroup(parts_.cgroup.path()).IgnoreError(); }

  void Freeze(FreezeReason reason) const {
    if (!parts_.freezer.Freeze(reason).ok()) Kill();
  }

  // A runtime is left to a running supervisor, which first takes its last events.
  void PassLimit(const std::string& limit) {
    Report(WatchdogReport::kLimitPassed, limit);
    limit_passed_ = true;
    if (!parts_.has_runtime) Kill();
  }

  // Sleeps until the soonest moment at which the limit could be reached.
  void CheckCpuTime(absl::Duration most) {
    const absl::Duration left = most - parts_.cgroup.CpuTime();
    if (left <= absl::ZeroDuration()) return PassLimit("cpu_time");
    loop_.After(std::max(left / get_nprocs_conf(), absl::Milliseconds(10)),
                [this, most] { CheckCpuTime(most); });
  }

  // Polled, since only a parent is told that a process has stopped.
  void CheckSupervisor() {
    const bool stopped = IsStopped(supervisor_stat_);
    if (stopped && limit_passed_ && !parts_.must_not_kill) {
      Kill();
    } else if (stopped && !parts_.freezer.Has(FreezeReason::kSupervisorStopped)) {
      Freeze(FreezeReason::kSupervisorStopped);
    } else if (!stopped && parts_.freezer.Has(FreezeReason::kSupervisorStopped)) {
      parts_.freezer.Thaw(FreezeReason::kSupervisorStopped).IgnoreError();
    }
    loop_.After(absl::Milliseconds(20), [this] { CheckSupervisor(); });
  }

  void RestoreFences() {
    // An operator who resumed the sandbox has chosen to go on without those paths.
    if (!parts_.freezer.Has(FreezeReason::kFence)) {
      waived_ = absent_;
      told_frozen_ = false;
    }
    Freeze(FreezeReason::kFence);
    if (++restores_ == 1) Report(WatchdogReport::kFenceRemoved);
    const absl::StatusOr<std::set<std::string>> absent =
        parts_.fences->Restore(parts_.has_runtime ? std::vector<pid_t>() : parts_.cgroup.Members());
    if (!absent.ok()) return ReportFreezeSoon(std::string(absent.status().message()));
    absent_ = *absent;
    std::erase_if(waived_, [this](const std::string& path) { return !absent_.contains(path); });
    for (const std::string& path : absent_) {
      if (!waived_.contains(path))
        return ReportFreezeSoon(absl::StrCat(
            path, " has gone from the host, and nothing would keep the workload from making it"));
    }
    if (std::exchange(told_frozen_, false)) Report(WatchdogReport::kThawed);
    parts_.freezer.Thaw(FreezeReason::kFence).IgnoreError();
  }

  // Not at once, since many programs save a file by removing it and writing it anew.
  void ReportFreezeSoon(const std::string& why) {
    loop_.After(absl::Milliseconds(500), [this, why, restores = restores_] {
      if (restores == restores_ && !std::exchange(told_frozen_, true))
        Report(WatchdogReport::kFrozen, why);
    });
  }

  Watchdog::Parts& parts_;
  EventLoop& loop_;
  const int reports_;
  const int supervisor_stat_;
  std::atomic<bool> limit_passed_ = false;
  uint64_t restores_ = 0;
  std::set<std::string> absent_;
  std::set<std::string> waived_;
  bool told_frozen_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Watchdog>> Watchdog::Start(Parts parts) {
  if (!parts.limits.timeout && !parts.limits.cpu_time && parts.disk == nullptr && !parts.fences &&
      !parts.has_runtime)
    return nullptr;
  ASSIGN_OR_RETURN(auto reports, SocketPair(SOCK_SEQPACKET));
  ASSIGN_OR_RETURN(const Fd own_stat, Open("/proc/self/stat", O_RDONLY));
  // What the sandbox took to build is not the workload's.
  const absl::Duration cpu_before = parts.cgroup.CpuTime();
  const pid_t supervisor = getpid();
  const pid_t child = fork();
  RETURN_IF_ERROR(Check(child, "cannot start the watchdog"));
  if (child > 0) return std::unique_ptr<Watchdog>(new Watchdog(child, std::move(reports.first)));

  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != supervisor || setsid() < 0) _exit(1);
  prctl(PR_SET_NAME, "picket-watchdog");
  // A signal meant for every `picket` is the supervisor's to act on.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  std::vector<int> kept = {reports.second.get(), own_stat.get()};
  if (parts.disk != nullptr) std::ranges::copy(parts.disk->Fds(), std::back_inserter(kept));
  if (parts.fences) std::ranges::copy(parts.fences->Fds(), std::back_inserter(kept));
  CloseAllBut(std::move(kept));
  if (const auto loop = EventLoop::Create(); loop.ok())
    WatchdogLoop(parts, **loop, reports.second.get(), own_stat.get()).Run(cpu_before).IgnoreError();
  _exit(1);
}

// Its exit can take the kernel many milliseconds, which the end of a run need not wait for.
Watchdog::~Watchdog() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, WNOHANG);
}

std::optional<WatchdogReport> Watchdog::Receive() const {
  WatchdogReport report;
  const ssize_t size = recv(fd(), &report, sizeof(report), MSG_DONTWAIT);
  return size < 0 && errno == EAGAIN ? std::nullopt : std::optional(report);
}

}  // namespace picket
