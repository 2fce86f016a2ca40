// Keeps the output of a sandbox that has no other reader, in a file that `picket attach` reads.
#ifndef PICKET_SANDBOX_LAUNCHER_SESSIONS_OUTPUT_LOG_H_
#define PICKET_SANDBOX_LAUNCHER_SESSIONS_OUTPUT_LOG_H_

#include <cstdint>
#include <mutex>
#include <string>

#include "base/fd.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/supervisor/terminal_modes.h"

namespace picket {

// The file of the run that has this trail. Its writer holds a lock on it. Where it has grown too
// long, its beginning is a hole.
std::string OutputLogOf(const StateFolder& state, const std::string& trail);

// Any thread may use it.
class OutputLog {
 public:
  OutputLog(const Caller& caller, const std::string& trail)
      : caller_(caller), path_(OutputLogOf(caller.state, trail)) {}

  // Makes the file, unless it has been made. Append does so too.
  absl::StatusOr<int> Open();
  void Append(absl::string_view bytes);

  int64_t size();
  // The sequences that set a terminal's modes as the output has left them.
  std::string Modes();
  // Fails if some output could not be written.
  absl::Status status();

 private:
  absl::Status OpenLocked();

  const Caller& caller_;
  const std::string path_;
  std::mutex lock_;  // for the rest
  Fd file_;
  TerminalModes modes_;
  int64_t size_ = 0;
  int64_t hole_ = 0;
  absl::Status failure_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SESSIONS_OUTPUT_LOG_H_
