// The processes that outlive the workload's first. Some are loggers, such as the `tee` of
// `exec > >(tee log)`, and ending them at once would lose output. Like all of init, it uses only
// libc and the standard library's headers.
#ifndef PICKET_SANDBOX_LAUNCHER_INIT_LEFTOVERS_H_
#define PICKET_SANDBOX_LAUNCHER_INIT_LEFTOVERS_H_

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "sandbox-launcher/init/proc_files.h"

namespace picket {

class Leftovers {
 public:
  // `given` are the inodes of the pipes that lead out of the sandbox.
  explicit Leftovers(std::set<ino_t> given) : given_(std::move(given)) {}

  // Looks at them again. Returns whether one may still have something to pass on.
  bool AreDraining() {
    using std::chrono::seconds;
    const auto now = std::chrono::steady_clock::now();
    const Look look = TakeLook();
    count_ = look.processes;
    if (looks_++ == 0) {
      unread_ = look.unread;
      last_progress_ = now;
    }
    // Pipes that are made later are a server's own business.
    for (auto& [pipe, bytes] : unread_) {
      const auto seen = look.unread.find(pipe);
      const int left = seen != look.unread.end() ? seen->second : 0;
      if (std::exchange(bytes, left) != left && look.has_ended_pipe) last_progress_ = now;
    }
    if (look.is_held_up && look.has_ended_pipe) last_progress_ = now;

    // Data can pass from a process that has not been looked at to one that has, so one look is not
    // enough.
    const bool drains = look.has_ended_pipe || look.is_busy;
    if (std::exchange(drained_, drains) && !drains) return !look.unread.empty();
    // A server may never notice that its input has ended.
    return drains && now - last_progress_ < (look.is_busy ? seconds(10) : seconds(2));
  }

  int count() const { return count_; }

 private:
  struct Look {
    int processes = 0;
    std::map<ino_t, int> unread;  // the bytes in each of the sandbox's own pipes that has a reader
    bool has_ended_pipe = false;  // one of those has no writer any more
    bool is_busy = false;         // one holds data, or its reader is running
    bool is_held_up = false;      // the caller is slow to read the output
  };

  Look TakeLook() {
    Look look;
    ForEachNumber("/proc", [&](const std::string& pid) {
      const std::string process = "/proc/" + pid;
      const std::string status = HeadOf(process + "/stat");
      const size_t state = status.rfind(") ");
      if (pid == "1" || state == std::string::npos || status[state + 2] == 'Z') return;
      look.processes++;
      const bool runs = status[state + 2] == 'R' || status[state + 2] == 'D';
      const bool was_logger = loggers_.erase(process) > 0;
      ForEachNumber(process + "/fd",
                    [&](const std::string& fd) { LookAtPipe(process, fd, runs, look); });
      // A logger may close its input before it has written all of its output.
      if (was_logger && loggers_.insert(process).second) {
        look.has_ended_pipe = true;
        look.is_busy |= runs;
      }
    });
    return look;
  }

  void LookAtPipe(const std::string& process, const std::string& fd, bool runs, Look& look) {
    const std::string path = process + "/fd/" + fd;
    struct stat info{};
    if (stat(path.c_str(), &info) != 0 || !S_ISFIFO(info.st_mode)) return;
    const std::string about = HeadOf(process + "/fdinfo/" + fd);
    const char* flags = std::strstr(about.c_str(), "flags:");
    const bool reads =
        flags != nullptr && (std::strtol(flags + 6, nullptr, 8) & O_ACCMODE) == O_RDONLY;
    if (reads == given_.contains(info.st_ino)) return;

    pollfd end{open(path.c_str(), (reads ? O_RDONLY : O_WRONLY) | O_NONBLOCK | O_CLOEXEC),
               POLLIN | POLLOUT, 0};
    if (end.fd < 0) return;
    poll(&end, 1, 0);
    if (reads) {
      ioctl(end.fd, FIONREAD, &look.unread[info.st_ino]);
      look.has_ended_pipe |= (end.revents & POLLHUP) != 0;
      if (fd == "0") loggers_.insert(process);
      // Many a server has a pipe to itself, but not as its input.
      look.is_busy |= ((end.revents & POLLHUP) != 0 || fd == "0" || !IsAnonymous(path)) &&
                      (runs || (end.revents & POLLIN) != 0);
    } else {
      look.is_held_up |= end.revents == 0;
    }
    close(end.fd);
  }

  static bool IsAnonymous(const std::string& path) {
    char first = 0;
    return readlink(path.c_str(), &first, 1) == 1 && first != '/';
  }

  const std::set<ino_t> given_;
  std::map<ino_t, int> unread_;    // of the pipes that were there at the first look
  std::set<std::string> loggers_;  // the processes that have had such a pipe for their input
  std::chrono::steady_clock::time_point last_progress_;
  int looks_ = 0;
  int count_ = 0;
  bool drained_ = true;  // at the last look
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_INIT_LEFTOVERS_H_
