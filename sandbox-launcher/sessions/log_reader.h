// Reads a sandbox's output log as it grows, for `picket attach`.
#ifndef PICKET_SANDBOX_LAUNCHER_SESSIONS_LOG_READER_H_
#define PICKET_SANDBOX_LAUNCHER_SESSIONS_LOG_READER_H_

#include <string>

#include "base/fd.h"

namespace picket {

class LogReader {
 public:
  static absl::StatusOr<LogReader> Open(const std::string& path);

  // Returns what draws the screen as the output so far has left it, and goes on from there. `modes`
  // sets the terminal's modes, in case their beginning is too far back.
  std::string TakeScreen(const std::string& modes);

  // Empty at the end of what has been written. Output that is no longer kept is replaced by a line
  // that says so.
  std::string Read();
  // Returns once the file has grown, or has been closed by its writer, or `stop` is readable. The
  // result is whether there may be more to read.
  bool Await(int stop);
  bool has_ended() const { return writer_left_; }

 private:
  Fd file_;
  Fd changes_;
  off_t offset_ = 0;
  bool writer_left_ = false;
};

// Leaves out what a terminal would answer, or act on outside its screen: queries, the bell, and
// strings such as a title or the clipboard.
std::string WithoutTerminalRequests(std::string output);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SESSIONS_LOG_READER_H_
