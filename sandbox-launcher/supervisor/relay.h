// Copies one descriptor to another on a thread of its own, so that a slow reader never stalls the
// supervisor.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_RELAY_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_RELAY_H_

#include <future>

#include "absl/time/time.h"
#include "base/fd.h"
#include "base/status.h"

namespace picket {

class Relay {
 public:
  // Closes both when either ends, or when `stop`, if valid, becomes readable.
  Relay(Fd from, Fd to, int stop = -1);

  // Waits for that, until `deadline`. Fails if bytes were lost for another cause than a reader that
  // left.
  absl::Status Finish(absl::Time deadline);

 private:
  std::future<absl::Status> status_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_RELAY_H_
