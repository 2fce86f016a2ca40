// Makes the run one job of the caller's shell: Ctrl-Z suspends it, and `fg` or `bg` resumes it.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_JOB_CONTROL_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_JOB_CONTROL_H_

#include "base/event_loop.h"
#include "control/sandbox_controller.h"
#include "sandbox-launcher/init/init_link.h"
#include "sandbox-launcher/supervisor/terminal.h"

namespace picket {

// For a process that has blocked SIGTSTP and SIGCONT: stops `target`, which is as for kill(2) and
// includes this process. Returns once the job is continued, or at once where there is no shell that
// could do so.
void StopAsJob(pid_t target);

// For a process that has nothing left to pass SIGINT and SIGTERM on to, so that a stalled reader of
// its output does not make it deaf. Those that are pending are dropped.
void UnblockEndingSignals();

class JobControl {
 public:
  // `terminal` may be null.
  JobControl(EventLoop& loop, SandboxController& controller, InitLink& init, Terminal* terminal)
      : loop_(loop), controller_(controller), init_(init), terminal_(terminal) {}

  // Init's reports of the workload's first process.
  void OnWorkloadStopped();
  void OnWorkloadContinued() { workload_stopped_ = false; }
  // This process's SIGTSTP and SIGCONT.
  void OnStopSignal();
  void OnContinueSignal();

  // Says whether the sandbox is frozen until the user acts.
  void SetAwaitsUser(bool awaits) {
    awaits_user_ = awaits;
    ShareTerminal();
  }
  // Gives the terminal to the user during such a freeze, and otherwise to the workload, as soon as
  // the job is in the foreground.
  void ShareTerminal();

 private:
  // `target` is as for kill(2).
  void Suspend(pid_t target);

  EventLoop& loop_;
  SandboxController& controller_;
  InitLink& init_;
  Terminal* const terminal_;
  bool workload_stopped_ = false;
  bool awaits_user_ = false;
  bool polls_ = false;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_JOB_CONTROL_H_
