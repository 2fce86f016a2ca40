// For code that polls a cluster, and has objects there to remove before it ends.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_INTERRUPTS_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_INTERRUPTS_H_

#include <absl/time/time.h>

#include <csignal>

namespace picket {

inline sigset_t InterruptSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  return signals;
}

inline void BlockInterrupts() {
  const sigset_t signals = InterruptSignals();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
}

// Sleeps, and returns whether one has come since they were blocked.
inline bool AwaitInterrupt(absl::Duration pause) {
  const sigset_t signals = InterruptSignals();
  const timespec wait = absl::ToTimespec(pause);
  return sigtimedwait(&signals, nullptr, &wait) > 0;
}

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_INTERRUPTS_H_
