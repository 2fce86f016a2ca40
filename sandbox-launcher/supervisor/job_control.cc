#include "sandbox-launcher/supervisor/job_control.h"

#include <unistd.h>

#include <csignal>

namespace picket {

namespace {

// The job's other processes, such as a pager, first put the screen back.
constexpr absl::Duration kTimeToStop = absl::Milliseconds(100);

sigset_t SetOf(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

}  // namespace

void StopAsJob(pid_t target) {
  const sigset_t stop = SetOf(SIGTSTP);
  std::signal(SIGTSTP, SIG_DFL);
  kill(target, SIGTSTP);
  pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  std::signal(SIGTSTP, SIG_IGN);
  const sigset_t resume = SetOf(SIGCONT);
  const timespec now{};
  sigtimedwait(&resume, nullptr, &now);
}

void UnblockEndingSignals() {
  sigset_t ending = SetOf(SIGINT);
  sigaddset(&ending, SIGTERM);
  const timespec now{};
  while (sigtimedwait(&ending, nullptr, &now) > 0) {
  }
  pthread_sigmask(SIG_UNBLOCK, &ending, nullptr);
}

// The key went to the sandbox's terminal, so the rest of the job, sudo included, has yet to hear of
// it. Without a keyboard nobody could resume the job, and the workload alone stays stopped.
void JobControl::OnWorkloadStopped() {
  workload_stopped_ = true;
  loop_.After(kTimeToStop, [this] {
    if (workload_stopped_ && terminal_ != nullptr && terminal_->has_keyboard()) Suspend(0);
  });
}

void JobControl::OnStopSignal() {
  init_.Send({InitMessage::kSignal, SIGTSTP});
  loop_.After(kTimeToStop, [this] { Suspend(getpid()); });
}

void JobControl::Suspend(pid_t target) {
  if (controller_.result()) return;
  if (const absl::Status frozen = controller_.Freeze(FreezeReason::kSuspended); !frozen.ok())
    return controller_.Kill(RunResult::Failure(frozen.message()));
  ShareTerminal();

  StopAsJob(target);
  // A limit may have ended the sandbox meanwhile, which the loop will hear of.
  controller_.Thaw(FreezeReason::kSuspended).IgnoreError();
  OnContinueSignal();
}

void JobControl::OnContinueSignal() {
  workload_stopped_ = false;
  ShareTerminal();
  if (terminal_ != nullptr) init_.Send(terminal_->FollowWindowSize());
  init_.Send({InitMessage::kSignal, SIGCONT});
}

void JobControl::ShareTerminal() {
  if (terminal_ == nullptr) return;
  if (awaits_user_ || controller_.freezer().Has(FreezeReason::kSuspended))
    return terminal_->Release();
  if (terminal_->Take()) init_.Send({InitMessage::kSignal, SIGWINCH});
  // A shell sends no signal when it brings a running job to the foreground.
  if (!terminal_->awaits_keyboard() || std::exchange(polls_, true)) return;
  loop_.After(absl::Milliseconds(200), [this] {
    polls_ = false;
    ShareTerminal();
  });
}

}  // namespace picket
