// Copies the output of the sandbox's terminal to the caller's, and fits Picket's own lines in where
// they do no damage. A thread does all the writing, so that a stalled terminal never stalls the
// supervisor.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_SCREEN_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_SCREEN_H_

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/fd.h"
#include "sandbox-launcher/supervisor/terminal_modes.h"

namespace picket {

class Screen {
 public:
  // `master` must not block.
  static absl::StatusOr<std::shared_ptr<Screen>> Start(Fd master);

  // While a full-screen program runs, the line waits, and the terminal's title and bell announce
  // it.
  void Tell(std::string line);

  // Returns the terminal to its usual modes, for a sandbox that is frozen. Waits for that, but not
  // for long.
  void Leave();
  // Sets the workload's modes again. Returns whether it has a whole screen to draw anew.
  bool Return();

  // Call it once the workload is gone. Waits until all its output is passed on, and with `reset`
  // undoes the modes that it left. Afterwards Tell writes at once.
  absl::Status Finish(absl::Time deadline, bool reset);

 private:
  explicit Screen(Fd master) : master_(std::move(master)) {}

  void Run();
  // Call these with the lock held. Each returns what to write.
  std::string FollowRequest();
  std::string TakeLines();
  std::string Announce();

  const Fd master_;
  Fd wake_;

  std::mutex lock_;  // for the rest
  std::condition_variable changed_;
  TerminalModes modes_;
  std::vector<std::string> lines_;
  size_t announced_ = 0;  // of those
  bool has_title_ = false;
  absl::Time last_bell_ = absl::InfinitePast();
  bool should_leave_ = false;
  bool has_left_ = false;
  bool leave_written_ = false;
  bool ended_ = false;
  bool finished_ = false;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_SCREEN_H_
