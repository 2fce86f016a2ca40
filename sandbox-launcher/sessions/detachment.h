// Lets a run outlive the command that started it, and its terminal.
#ifndef PICKET_SANDBOX_LAUNCHER_SESSIONS_DETACHMENT_H_
#define PICKET_SANDBOX_LAUNCHER_SESSIONS_DETACHMENT_H_

#include <functional>
#include <future>
#include <string>
#include <utility>

#include "sandbox-launcher/sessions/output_log.h"

namespace picket {

// Exists in the process that goes on. Its stdin and stdout are a terminal of its own, or the null
// device. Its stderr is the caller's until Announce, so that a failure to start is seen.
class Detachment {
 public:
  // Runs `body` in a new session. Prints the ID and returns 0 as soon as that is announced, and
  // otherwise returns the status of `body`.
  static absl::StatusOr<int> Run(bool with_terminal, const std::function<int(Detachment&)>& body);

  // Has the output go to the log from now on.
  absl::Status Keep(const std::shared_ptr<OutputLog>& log);
  // Fails if the starting command has gone, since nobody would know of the sandbox.
  absl::Status Announce(const std::string& sandbox);

  // The master of that terminal, or -1.
  int terminal() const { return master_.get(); }

 private:
  explicit Detachment(Fd announcement) : announcement_(std::move(announcement)) {}

  absl::Status Leave(bool with_terminal);
  void Finish();

  Fd announcement_;
  Fd master_;
  std::future<void> copied_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SESSIONS_DETACHMENT_H_
