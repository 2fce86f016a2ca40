#include "sandbox-launcher/supervisor/supervisor.h"

#include <csignal>

#include "base/child.h"
#include "control/cgroup_tree.h"
#include "control/snapshot.h"

namespace picket {

namespace {
// How long a workload has to tidy up after SIGTERM or a hang-up.
constexpr absl::Duration kGrace = absl::Seconds(2);
}  // namespace

absl::StatusOr<std::unique_ptr<Supervisor>> Supervisor::Create(Parts parts) {
  ASSIGN_OR_RETURN(auto loop, EventLoop::Create());
  std::unique_ptr<Supervisor> supervisor(new Supervisor(std::move(parts), std::move(loop)));
  RETURN_IF_ERROR(supervisor->Watch());
  RETURN_IF_ERROR(supervisor->WatchLimits());
  if (EventSource* event_source = supervisor->parts_.event_source)
    RETURN_IF_ERROR(event_source->Begin(*supervisor));
  return supervisor;
}

absl::Status Supervisor::Watch() {
  parts_.agent.OnNotice([this](const Json& notice) { OnNotice(notice); });
  RETURN_IF_ERROR(loop_->OnSignals({SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH},
                                   [this](int signal) { OnSignal(signal); }));
  RETURN_IF_ERROR(loop_->Watch(parts_.init.fd(), [this] { OnInit(); }));
  RETURN_IF_ERROR(loop_->Watch(parts_.agent.fd(), [this] { OnAgent(); }));
  if (parts_.caller_pid_fd >= 0) {
    RETURN_IF_ERROR(loop_->Watch(parts_.caller_pid_fd, [this] {
      EndByFailure(kStatusKilled, "the picket that started this one died");
    }));
  }
  const auto on_doorbell = [this] {
    OnKernelState();
    parts_.kernel.AnswerDoorbell();
  };
  return loop_->Watch(parts_.kernel.doorbell(), on_doorbell, EPOLLIN | EPOLLET);
}

absl::Status Supervisor::WatchLimits() {
  ASSIGN_OR_RETURN(memory_events_, parts_.cgroup.WatchMemory());
  ASSIGN_OR_RETURN(pids_events_, parts_.cgroup.WatchPids());
  const auto on_memory = [this] {
    CheckMemory();
    // Cgroup v1 signals before it picks a victim.
    for (const int delay : {10, 100, 1000})
      loop_->After(absl::Milliseconds(delay), [this] { CheckMemory(); });
  };
  const auto on_pids = [this] {
    if (parts_.cgroup.RefusedAFork()) NoteLimit("pids");
  };
  RETURN_IF_ERROR(loop_->Watch(memory_events_.get(), on_memory, EPOLLIN | EPOLLPRI | EPOLLET));
  RETURN_IF_ERROR(loop_->Watch(pids_events_.get(), on_pids, EPOLLPRI | EPOLLET));
  parts_.network.OnUploadLimit([this] {
    // The workload may have exited first, on seeing its connection reset.
    if (TextOf(end_, "reason") == "exited") end_ = nullptr;
    EndByLimit("upload");
  });
  if (!parts_.watchdog) return absl::OkStatus();
  return loop_->Watch(parts_.watchdog->fd(), [this] { HearWatchdog(); });
}

Json Supervisor::Run() {
  loop_->Run();
  parts_.watchdog.reset();
  if (freezer_.Has(FreezeReason::kSupervisorStopped))
    freezer_.Thaw(FreezeReason::kSupervisorStopped).IgnoreError();
  if (parts_.event_source != nullptr)
    parts_.event_source->PrepareShutdown(TextOf(end_, "reason") == "exited");
  if (const absl::Status killed = parts_.cgroup.Kill(); !killed.ok())
    end_["error"] = std::string(killed.message());
  CatchUp();
  if (parts_.event_source != nullptr) parts_.event_source->Finish();
  parts_.network.Finish(TextOf(end_, "reason") == "exited");
  if (!parts_.network.failure().empty()) end_.emplace("error", parts_.network.failure());
  if (parts_.cgroup.RefusedAFork()) NoteLimit("pids");
  if (parts_.policy.limits.cpus && parts_.cgroup.WasThrottled()) NoteLimit("cpus");
  if (end_.contains("limit")) NoteLimit(TextOf(end_, "limit"));
  if (!limits_hit_.empty()) end_["limits_hit"] = limits_hit_;
  end_["resources"] = parts_.cgroup.Usage();
  return end_;
}

void Supervisor::End(int status, const Json& why) {
  if (!end_.is_null()) return;
  end_ = {{"status", status}};
  end_.update(why);
  loop_->Stop();
}

void Supervisor::EndByFailure(int status, const std::string& error) {
  End(status, {{"reason", "supervisor"}, {"error", error}});
}

// A witness may hear of the cause only after the workload has exited.
void Supervisor::EndByRule(size_t rule) {
  if (TextOf(end_, "reason") == "exited" && !end_.contains("error")) end_ = nullptr;
  End(kStatusKilled, {{"reason", "rule"}, {"rule", parts_.policy.rules.at(rule).id}});
}

// A runtime also falls silent when something else has ended it.
void Supervisor::EndUnseen(const std::string& cause) {
  CatchUp();
  OnKernelState();
  CheckMemory();
  HearWatchdog();
  EndByFailure(kStatusKilled, cause);
}

void Supervisor::EndByLimit(const std::string& limit) {
  const bool timeout = limit == "timeout";
  End(timeout ? kStatusTimeout : kStatusKilled,
      {{"reason", timeout ? "timeout" : "limit"}, {"limit", limit}});
}

void Supervisor::NoteLimit(const std::string& limit) {
  if (!limits_hit_.insert(limit).second) return;
  ReportLimit(limit);
  parts_.reporter.LimitHit(limit);
}

void Supervisor::ReportLimit(const std::string& limit) {
  parts_.agent
      .Send({{"op", "limit"}, {"limit", limit}, {"value", LimitValue(parts_.policy.limits, limit)}})
      .IgnoreError();
}

void Supervisor::CheckMemory() {
  if (parts_.cgroup.RanOutOfMemory()) EndByLimit("memory");
}

void Supervisor::HearWatchdog() {
  while (parts_.watchdog && end_.is_null()) {
    const std::optional<WatchdogReport> report = parts_.watchdog->Receive();
    if (!report) return;
    OnWatchdog(*report);
  }
}

void Supervisor::OnWatchdog(const WatchdogReport& report) {
  switch (report.type) {
    case WatchdogReport::kLimitPassed:
      // The workload may have exited in time, while this process was stopped.
      if (report.text.data() == absl::string_view("timeout") && parts_.init.HasCleanExit()) return;
      return EndByLimit(report.text.data());
    case WatchdogReport::kFenceRemoved:
      fence_was_removed_ = true;
      return FreezeIfFenceWasPassed();
    case WatchdogReport::kFrozen:
      fence_failure_ = report.text.data();
      parts_.stdio.SetRaw(false);
      ReportFreeze();
      // Answered only once the agent has noted the freeze, so that `resume` will work.
      parts_.agent.Call({{"op", "status"}}).IgnoreError();
      return parts_.reporter.Frozen(absl::StrCat("until it is protected again: ", fence_failure_));
    case WatchdogReport::kThawed:
      fence_failure_.clear();
      parts_.agent.Send({{"op", "thawed"}}).IgnoreError();
      return Resume({FreezeReason::kFence});
    case WatchdogReport::kDied:
      return EndByFailure(kStatusKilled, "the sandbox's watchdog died");
  }
}

// Without LSM hooks, a call can get through between the host's save and the watchdog's freeze.
void Supervisor::FreezeIfFenceWasPassed() {
  if (!fence_was_removed_ || !passed_fence_) return;
  const size_t rule = *std::exchange(passed_fence_, std::nullopt);
  parts_.reporter.Tell(absl::StrCat("the workload changed a path of rule ",
                                    parts_.policy.rules.at(rule).id,
                                    " just as the host replaced it; check that file"));
  FreezeByRule(rule);
}

void Supervisor::OnInit() {
  std::optional<InitLink::Report> report = parts_.init.Receive();
  if (!report) {
    if (parts_.event_source != nullptr) return EndUnseen("the sandbox's runtime died");
    exit_status_ = kStatusKilled;
    EndAfterExit();
    return EndByFailure(kStatusKilled, "the sandbox's init was killed");
  }
  const auto [type, value] = report->message;
  if (type == InitMessage::kTerminal) {
    if (const absl::Status attached = parts_.stdio.AttachTerminal(std::move(report->fd));
        !attached.ok())
      EndByFailure(kStatusCannotStart, std::string(attached.message()));
  } else if (type == InitMessage::kExited) {
    exit_status_ = ShellStatus(value);
    EndAfterExit();
  } else if (type == InitMessage::kCannotExec) {
    OnKernelState();
    End(value == ENOENT ? kStatusNotFound : kStatusCannotRun,
        {{"reason", "exited"}, {"error", parts_.explain_exec_failure(value)}});
  } else {
    EndByFailure(kStatusCannotStart,
                 absl::StrCat(type == InitMessage::kCannotEnter
                                  ? "the workload's user cannot enter the workspace: "
                                  : "cannot prepare the workload: ",
                              std::strerror(value)));
  }
}

// An exit may be only the first sign of another cause.
void Supervisor::EndAfterExit() {
  if (parts_.event_source != nullptr) parts_.event_source->CatchUp();
  CatchUp();
  OnKernelState();
  CheckMemory();
  if (exit_status_ == kStatusKilled) HearWatchdog();
  if (parts_.disk != nullptr && parts_.disk->IsPassed()) EndByLimit("disk");
  if (frozen_by_ || !exit_status_) return;
  if (ending_signal_ != 0)
    End(*exit_status_,
        {{"reason", "operator"}, {"by", absl::StrCat("SIG", sigabbrev_np(ending_signal_))}});
  End(*exit_status_, {{"reason", "exited"}});
}

void Supervisor::OnAgent() {
  // Long enough for an agent that is replacing the last to get there first.
  constexpr absl::Duration kHeadStart = absl::Milliseconds(300);
  if (!has_agent_ || parts_.agent.Poll().ok()) return;
  has_agent_ = false;
  loop_->Forget(parts_.agent.fd());
  loop_->After(kHeadStart, [this] { Rejoin(); });
}

void Supervisor::CatchUp() {
  OnAgent();
  Rejoin();
}

// Meanwhile the sensor goes on enforcing, and its events wait in the ring.
void Supervisor::Rejoin() {
  if (has_agent_) return;
  absl::Status joined = parts_.rejoin();
  if (absl::IsUnavailable(joined)) {
    if (!freezer_.Has(FreezeReason::kNoAgent) && end_.is_null())
      parts_.reporter.Tell(absl::StrCat(
          "frozen until an agent starts, since nothing would record it: ", joined.message()));
    if (!freezer_.Freeze(FreezeReason::kNoAgent).ok())
      EndByFailure(kStatusKilled, "the agent died");
    return loop_->After(absl::Seconds(1), [this] { Rejoin(); });
  }
  if (joined.ok()) joined = loop_->Watch(parts_.agent.fd(), [this] { OnAgent(); });
  if (!joined.ok()) return EndByFailure(kStatusKilled, std::string(joined.message()));
  has_agent_ = true;
  if (parts_.docket != nullptr) parts_.docket->Flush();
  parts_.network.RejoinAgent();
  // The last agent may have died before it read these.
  for (const std::string& limit : limits_hit_) ReportLimit(limit);
  if (frozen_by_ || !fence_failure_.empty()) ReportFreeze();
  if (freezer_.Has(FreezeReason::kNoAgent) && end_.is_null()) Resume({FreezeReason::kNoAgent});
}

void Supervisor::OnNotice(const Json& notice) {
  const std::string op = TextOf(notice, "op");
  if (op == "violation") {
    parts_.reporter.Violation(notice);
    const auto rule = static_cast<size_t>(NumberOf(notice, "rule"));
    if (FieldOf(notice, "happened") == true && rule < parts_.policy.rules.size() &&
        parts_.policy.rules[rule].fenced != 0 &&
        (parts_.policy.rules[rule].fenced & PK_READ) == 0) {
      passed_fence_ = rule;
      loop_->After(absl::ZeroDuration(), [this] { FreezeIfFenceWasPassed(); });
    }
  }
  if (op == "frozen") parts_.reporter.Frozen("by rule " + TextOf(notice, "rule"));
  if (op == "held" && end_.is_null()) {
    parts_.stdio.SetRaw(false);
    parts_.reporter.Frozen(
        TextOf(notice, "cause",
               absl::StrCat("since its trail cannot be written (", TextOf(notice, "error"), ")")));
  }
  if (op == "stop") End(kStatusKilled, FieldOf(notice, "why"));
  if (op == "resume" && end_.is_null()) {
    frozen_by_.reset();
    fence_failure_.clear();
    Resume({FreezeReason::kRule, FreezeReason::kFence});
  }
  if (op == "state") loop_->After(absl::ZeroDuration(), [this] { OnKernelState(); });
  // Later, since it calls the agent, and this notice may have come during such a call.
  if (op == "allow") loop_->After(absl::ZeroDuration(), [this, notice] { Allow(notice); });
}

void Supervisor::Allow(const Json& request) {
  const absl::Status allowed = parts_.network.Allow(request);
  parts_.agent
      .Send({{"op", "allowed"},
             {"operator", FieldOf(request, "operator")},
             {"error", std::string(allowed.message())}})
      .IgnoreError();
}

void Supervisor::OnKernelState() {
  const volatile pk_sandbox& state = parts_.kernel.state();
  if (!end_.is_null()) return;
  if (state.state == PK_FREEZING && !frozen_by_) {
    FreezeByRule(state.freeze_rule - 1);
    return ReleaseHeldProcess(parts_.cgroup.path(), state);
  }
  if (state.state != PK_KILLING) return;
  if (const uint32_t rule = state.kill_rule; rule != 0) return EndByRule(rule - 1);
  // Unless the agent did this, and has said why, the sensor could not judge an event.
  CatchUp();
  EndByFailure(kStatusKilled,
               "the sensor ran out of room to judge an event, so the sandbox was ended");
}

void Supervisor::FreezeByRule(size_t rule) {
  if (frozen_by_ || !end_.is_null()) return;
  absl::Status frozen = freezer_.Freeze(FreezeReason::kRule);
  if (frozen.ok()) frozen = AwaitCgroupEvent(parts_.cgroup.path(), "frozen", 1, absl::Seconds(10));
  if (!frozen.ok()) {
    return End(kStatusKilled,
               {{"reason", "rule"},
                {"rule", parts_.policy.rules.at(rule).id},
                {"error", absl::StrCat("cannot freeze the sandbox: ", frozen.message())}});
  }
  frozen_by_ = rule;
  snapshot_ = parts_.event_source != nullptr ? parts_.event_source->Snapshot()
                                             : TakeSnapshot(parts_.cgroup.Members());
  if (parts_.docket != nullptr) parts_.docket->Flush();
  parts_.stdio.SetRaw(false);
  ReportFreeze();
}

void Supervisor::ReportFreeze() {
  parts_.agent
      .Send({{"op", "frozen"},
             {"rule", frozen_by_ ? parts_.policy.rules.at(*frozen_by_).id : ""},
             {"error", frozen_by_ ? "" : fence_failure_},
             {"snapshot", frozen_by_ ? snapshot_ : Json()}})
      .IgnoreError();
}

void Supervisor::Resume(std::initializer_list<FreezeReason> reasons) {
  for (const FreezeReason reason : reasons) {
    if (const absl::Status thawed = freezer_.Thaw(reason); !thawed.ok())
      return EndByFailure(kStatusKilled, std::string(thawed.message()));
  }
  if (frozen_by_) return;
  if (!IsFrozen()) {
    parts_.reporter.Tell("resumed");
    parts_.stdio.SetRaw(true);
  }
  if (parts_.event_source != nullptr) parts_.event_source->Resume();
  if (exit_status_) loop_->After(absl::ZeroDuration(), [this] { EndAfterExit(); });
}

void Supervisor::OnSignal(int signal) {
  if (signal == SIGWINCH) return parts_.init.Send(parts_.stdio.FollowWindowSize());
  parts_.init.Send({InitMessage::kSignal, signal});
  const bool still = IsFrozen();
  const bool ends = signal == SIGTERM || signal == SIGHUP || (still && signal == SIGINT);
  if (!ends || std::exchange(ending_signal_, signal) != 0) return;
  loop_->After(still ? absl::ZeroDuration() : kGrace, [this, signal] {
    End(128 + signal, {{"reason", "operator"}, {"by", absl::StrCat("SIG", sigabbrev_np(signal))}});
  });
}

}  // namespace picket
