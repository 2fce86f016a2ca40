// The file that $PICKET_DENIALS names. A denial reaches it a little after the workload has seen
// the failure, so each reader is held until the file has caught up.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_DENIAL_FILE_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_DENIAL_FILE_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <utility>

#include "base/event_loop.h"
#include "base/fd.h"
#include "base/status.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

class DenialFile {
 public:
  // Makes the file, empty, in a folder in memory, and adds that folder to the plan.
  absl::Status AddTo(MountPlan& mount_plan);

  // From here on an open or a read of the file waits, so this process must make none. Each calls
  // `ask` with a higher number than the last.
  absl::Status HoldReaders(EventLoop& loop, std::function<void(uint64_t question)> ask);
  // Lets those go on whose question had at most this number.
  void ReleaseReaders(uint64_t answered);
  // Call it well before the destructor, which would otherwise wait milliseconds for the kernel.
  void StopHolding();

  // Takes whole lines. Once the file is full, its older half is dropped.
  absl::Status Append(const std::string& lines);

 private:
  absl::Status ReplaceWithText();
  absl::Status Mark(const Fd& file) const;
  bool TakeReaders();

  Fd folder_;
  Fd file_;
  Fd previous_;  // the one that it replaced
  std::string text_;
  Fd fanotify_;
  uint64_t questions_ = 0;
  std::deque<std::pair<uint64_t, Fd>> readers_;  // each with its question
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_DENIAL_FILE_H_
