#include "sandbox-launcher/supervisor/supervisor.h"

#include <csignal>
#include <cstring>
#include <utility>

#include "base/child.h"
#include "control/snapshot.h"

namespace picket {

namespace {

// How long a workload has to tidy up after SIGTERM or a hang-up.
constexpr absl::Duration kGrace = absl::Seconds(2);

RunResult EndedBySignal(int signal, int status) {
  return RunResult::ByOperator(absl::StrCat("SIG", sigabbrev_np(signal)), status);
}

}  // namespace

SandboxController::Parts Supervisor::ControllerParts() {
  const auto take_snapshot = [this] {
    return parts_.event_source != nullptr ? parts_.event_source->Snapshot()
                                          : TakeSnapshot(parts_.cgroup.Members());
  };
  const auto on_frozen = [this](size_t rule, SnapshotRecord snapshot) {
    parts_.forwarder.Flush();
    freezes_.OnFrozenByRule(rule, std::move(snapshot));
  };
  return {.cgroup = parts_.cgroup.path(),
          .rule_id = [this](size_t rule) { return parts_.policy.rules.at(rule).id; },
          .take_snapshot = take_snapshot,
          .on_frozen = on_frozen,
          .on_end = [this] { loop_->Stop(); },
          .find_other_cause = [this] { agent_.CatchUp(); },
          .kills_later = true};
}

Sessions::Parts Supervisor::SessionParts() {
  const auto catch_up = [this] {
    CatchUp(false);
    return !controller_.result();
  };
  // A program draws its screen anew on this signal, also where the size is the same.
  const auto on_resize = [this] {
    OnSignal(SIGWINCH);
    parts_.init.Send({InitMessage::kSignal, SIGWINCH});
  };
  return {parts_.sessions,
          parts_.caller,
          parts_.trail,
          *loop_,
          parts_.policy,
          parts_.cgroup,
          parts_.init,
          agent_,
          parts_.network,
          controller_,
          freezes_,
          parts_.reporter,
          parts_.event_source != nullptr,
          catch_up,
          [this](bool all) { denials_.Take(all); },
          on_resize};
}

absl::StatusOr<std::unique_ptr<Supervisor>> Supervisor::Create(Parts parts) {
  ASSIGN_OR_RETURN(auto loop, EventLoop::Create());
  std::unique_ptr<Supervisor> supervisor(new Supervisor(std::move(parts), std::move(loop)));
  RETURN_IF_ERROR(supervisor->Watch());
  return supervisor;
}

absl::Status Supervisor::Watch() {
  controller_.Attach(parts_.sensor.state());
  parts_.agent.OnNotice([this](const AgentNotice& notice) { OnNotice(notice); });
  // The workload may have exited first, on seeing its connection reset.
  parts_.network.OnLimit([this](const char* limit) { controller_.KillByLateLimit(limit); });
  RETURN_IF_ERROR(loop_->OnSignals(
      {SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT},
      [this](int signal) { OnSignal(signal); }));
  RETURN_IF_ERROR(loop_->Watch(parts_.init.fd(), [this] { OnInit(); }));
  RETURN_IF_ERROR(agent_.Watch());
  RETURN_IF_ERROR(WatchCaller());
  const auto on_doorbell = [this] {
    controller_.FollowSensor();
    parts_.sensor.doorbell().Acknowledge();
  };
  RETURN_IF_ERROR(loop_->Watch(parts_.sensor.doorbell().fd(), on_doorbell, EPOLLIN | EPOLLET));
  RETURN_IF_ERROR(limits_.Watch());
  RETURN_IF_ERROR(sessions_.Watch());
  denials_.Watch();
  if (parts_.watchdog)
    RETURN_IF_ERROR(loop_->Watch(parts_.watchdog->fd(), [this] { ReadWatchdog(); }));
  return parts_.event_source != nullptr ? parts_.event_source->Begin(*this) : absl::OkStatus();
}

absl::Status Supervisor::WatchCaller() {
  if (parts_.owner.valid())
    RETURN_IF_ERROR(loop_->Watch(parts_.owner.get(), [this] {
      controller_.Kill(RunResult::ByOperator("the exit of its owner"));
    }));
  const Fd& unprivileged = parts_.caller.elevated_from;
  if (!unprivileged.valid() || parts_.sessions.detachment != nullptr) return absl::OkStatus();
  return loop_->Watch(unprivileged.get(), [this] {
    controller_.Kill(RunResult::Failure("the picket that started this one died"));
  });
}

RunResult Supervisor::Run() {
  if (parts_.sessions.workload.arguments.empty()) OnStarted();
  job_.ShareTerminal();
  loop_->Run();
  parts_.denials.StopHolding();
  parts_.watchdog.reset();
  if (controller_.freezer().Has(FreezeReason::kSupervisorStopped))
    controller_.Thaw(FreezeReason::kSupervisorStopped).IgnoreError();
  EventSource* source = parts_.event_source;
  if (source != nullptr) source->PrepareShutdown(controller_.result()->exited());
  const absl::Status killed = parts_.cgroup.Kill();
  agent_.CatchUp();
  if (source != nullptr) source->Finish();
  sessions_.questions().Finish();
  parts_.network.Finish(controller_.result()->exited());
  // The gateway may have asked one more meanwhile.
  sessions_.questions().Finish();
  // Only now, since the last events may have named a truer cause.
  RunResult result = *controller_.result();
  if (!killed.ok()) result.error = std::string(killed.message());
  if (!result.error && !parts_.network.failure().empty()) result.error = parts_.network.failure();
  limits_.Finish(result);
  sessions_.commands().Finish(result);
  return result;
}

// A runtime also falls silent when something else has ended it.
void Supervisor::EndUnseen(const std::string& cause) {
  agent_.CatchUp();
  controller_.FollowSensor();
  limits_.CheckMemory(true);
  ReadWatchdog();
  controller_.Kill(RunResult::Failure(cause));
}

void Supervisor::ReadWatchdog() {
  while (parts_.watchdog && !controller_.result()) {
    const std::optional<WatchdogReport> report = parts_.watchdog->Receive();
    if (!report) return;
    const std::string text = report->text.data();
    switch (report->type) {
      case WatchdogReport::kLimitPassed:
        // The workload may have exited in time, while this process was stopped.
        if (text != "timeout" || !parts_.init.HasCleanExit()) EndByLimit(text);
        break;
      case WatchdogReport::kFenceRemoved:
        freezes_.OnFenceRemoved();
        break;
      case WatchdogReport::kFrozen:
        freezes_.OnFenceLost(text);
        break;
      case WatchdogReport::kThawed:
        freezes_.OnFenceRestored();
        break;
      case WatchdogReport::kDied:
        controller_.Kill(RunResult::Failure("the sandbox's watchdog died"));
    }
  }
}

void Supervisor::OnInit() {
  std::optional<InitLink::Report> report = parts_.init.Receive();
  if (!report) {
    if (parts_.event_source != nullptr) return EndUnseen("the sandbox's runtime died");
    exit_status_ = kStatusKilled;
    EndAfterExit();
    return controller_.Kill(RunResult::Failure("the sandbox's init was killed"));
  }
  const auto [type, value, left_running, command] = report->message;
  if (type == InitMessage::kStarted) limits_.OnCommand();
  if (type == InitMessage::kStarted || type == InitMessage::kIdle)
    sessions_.NoteProcesses(type == InitMessage::kStarted);
  if (command != kMainCommand) return sessions_.commands().OnInit(*std::move(report));
  if (type == InitMessage::kIdle) {
    limits_.OnIdle();
  } else if (type == InitMessage::kExecuted) {
    OnStarted();
  } else if (type == InitMessage::kTerminal) {
    AttachTerminal(std::move(report->fd));
  } else if (type == InitMessage::kStopped) {
    job_.OnWorkloadStopped();
  } else if (type == InitMessage::kContinued) {
    job_.OnWorkloadContinued();
  } else if (type == InitMessage::kExited) {
    exit_status_ = ShellStatus(value);
    EndAfterExit();
    if (left_running > 0 && controller_.result() && controller_.result()->exited())
      parts_.reporter.Tell(absl::StrCat("ended ", left_running,
                                        left_running == 1 ? " process" : " processes",
                                        " that the command had left running"));
  } else if (type == InitMessage::kCannotExec) {
    controller_.FollowSensor();
    controller_.Kill({.status = value == ENOENT ? kStatusNotFound : kStatusCannotRun,
                      .error = parts_.sessions.explain_exec_failure(
                          parts_.sessions.workload.arguments[0], value)});
  } else if (type != InitMessage::kStarted) {
    const char* step = type == InitMessage::kCannotEnter
                           ? "the workload's user cannot enter the workspace: "
                           : "cannot prepare the workload: ";
    controller_.Kill(
        RunResult::Failure(absl::StrCat(step, std::strerror(value)), kStatusCannotStart));
  }
}

void Supervisor::OnStarted() {
  Detachment* detachment = parts_.sessions.detachment;
  if (detachment == nullptr) return;
  if (const absl::Status told = detachment->Announce(parts_.reporter.sandbox()); !told.ok())
    controller_.Kill(RunResult::Failure(told.message()));
  if (Terminal* terminal = parts_.stdio.terminal()) terminal->CarryMessages();
}

void Supervisor::AttachTerminal(Fd master) {
  Terminal* terminal = parts_.stdio.terminal();
  if (terminal == nullptr) return;
  if (const absl::Status attached = terminal->Attach(std::move(master)); !attached.ok())
    return controller_.Kill(RunResult::Failure(attached.message(), kStatusCannotStart));
  job_.ShareTerminal();
}

// An exit may be only the first sign of another cause.
void Supervisor::CatchUp(bool was_killed) {
  if (parts_.event_source != nullptr) parts_.event_source->CatchUp();
  agent_.CatchUp();
  controller_.FollowSensor();
  limits_.CheckMemory(was_killed);
}

void Supervisor::EndAfterExit() {
  CatchUp(exit_status_ == kStatusKilled);
  if (exit_status_ == kStatusKilled) ReadWatchdog();
  if (parts_.disk != nullptr && parts_.disk->IsPassed()) EndByLimit("disk");
  if (controller_.frozen_by()) return;
  controller_.Kill(ending_signal_ != 0 ? EndedBySignal(ending_signal_, *exit_status_)
                                       : RunResult::Exited(*exit_status_));
}

void Supervisor::OnNewAgent() {
  parts_.forwarder.Flush();
  parts_.network.RejoinAgent();
  limits_.ReportAgain();
  freezes_.OnNewAgent();
}

void Supervisor::OnThawed() {
  if (parts_.event_source != nullptr) parts_.event_source->Resume();
  if (exit_status_) Later([this] { EndAfterExit(); });
}

// A notice may come in the middle of a call to the agent, so work that calls the agent is put off.
void Supervisor::OnNotice(const AgentNotice& notice) {
  std::visit(
      Overloaded{
          [this](const ViolationNotice& violation) {
            parts_.reporter.Violation(violation);
            freezes_.NoteViolation(violation);
            Later([this] { freezes_.FreezeIfFenceWasPassed(); });
          },
          [this](const FrozenNotice& frozen) { parts_.reporter.Frozen("by rule " + frozen.rule); },
          [this](const NoRoomNotice& no_room) { freezes_.OnNoRoom(no_room); },
          [this](const StopNotice& stop) { controller_.Kill(stop.why); },
          [this](const ResumeNotice&) { freezes_.OnResume(); },
          [this](const StateNotice&) { Later([this] { controller_.FollowSensor(); }); },
          [this](const DenialsNotice&) { denials_.OnNotice(); },
          [this](const AllowNotice& allow) { Later([this, allow] { Allow(allow); }); }},
      notice);
}

void Supervisor::Allow(const AllowNotice& allow) {
  const auto report = [this, allow](const absl::Status& done) {
    if (done.ok()) sessions_.questions().OnAllowed(allow.allow, allow.by);
    agent_.Send(AllowedReport{allow.operator_, std::string(done.message())});
  };
  if (allow.widening) return report(widener_.Widen(*allow.widening, allow.by));
  parts_.network.Allow(allow, parts_.sessions.marks(), report);
}

void Supervisor::OnSignal(int signal) {
  const Terminal* terminal = parts_.stdio.terminal();
  if (signal == SIGWINCH && terminal != nullptr)
    return parts_.init.Send(terminal->FollowWindowSize());
  if (signal == SIGTSTP) return job_.OnStopSignal();
  if (signal == SIGCONT) return job_.OnContinueSignal();
  parts_.init.Send({InitMessage::kSignal, signal});
  const bool frozen = IsFrozen();
  // Under nohup, the caller has asked to outlive the terminal.
  const bool ends = signal == SIGTERM || (signal == SIGHUP && !parts_.inherited.Ignores(SIGHUP)) ||
                    (frozen && signal == SIGINT);
  if (!ends || std::exchange(ending_signal_, signal) != 0) return;
  loop_->After(frozen ? absl::ZeroDuration() : kGrace,
               [this, signal] { controller_.Kill(EndedBySignal(signal, 128 + signal)); });
}

}  // namespace picket
