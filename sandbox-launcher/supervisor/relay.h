// Copies one descriptor to another on a thread of its own, so that a slow reader never stalls the
// supervisor.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_RELAY_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_RELAY_H_

#include <future>

#include "absl/time/time.h"
#include "base/fd.h"
#include "base/status.h"

namespace picket {

// Writes to a descriptor that may not block, until `stop`, if valid, becomes readable. Returns what
// is left, with errno set, or 0 after a stop.
absl::string_view WriteWhenReady(int to, absl::string_view bytes, int stop = -1);

// The error for a reader that had not taken all output by a deadline.
absl::Status OutputDropped();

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
