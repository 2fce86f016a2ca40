// The workload's stdin, stdout and stderr. It never holds a file, socket or terminal of the host,
// which it could reopen or steer: only pipes, /dev/null, and a terminal of its own.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_STDIO_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_STDIO_H_

#include <termios.h>

#include <array>
#include <cstdint>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "base/fd.h"
#include "base/status.h"
#include "sandbox-launcher/init/protocol.h"
#include "sandbox-launcher/supervisor/relay.h"

namespace picket {

class Stdio {
 public:
  // With `remote`, the workload is under another kernel. It then gets no pipe of the caller's, and
  // its terminal comes through a socket.
  static absl::StatusOr<std::unique_ptr<Stdio>> Plan(bool remote);
  ~Stdio() { Finish().IgnoreError(); }

  void Describe(InitSpec& spec) const;
  // The last is that socket, or -1.
  std::array<int, 4> WorkloadFds() const;
  // The inode of stdin, where only Picket made it a pipe.
  uint64_t relay_pipe() const { return relay_pipe_; }

  // Call once init has the descriptors.
  absl::Status Start();
  absl::Status AttachTerminal(Fd master);
  // Returns the message that tells an init which relays the terminal.
  InitMessage FollowWindowSize() const;
  // Whether keys go to the workload as they are, or mean what they usually do.
  void SetRaw(bool raw);

  // Call once the workload is gone. Waits until all its output is passed on.
  absl::Status Finish(absl::Time deadline = absl::InfiniteFuture());

 private:
  Stdio() = default;
  absl::Status PlanStream(int fd);

  std::array<Fd, 3> workload_fds_;
  bool remote_ = false;
  std::pair<Fd, Fd> terminal_socket_;
  uint32_t terminal_fds_ = 0;
  int keyboard_ = -1;  // a descriptor that reads the terminal, where this job may
  termios settings_{};
  bool raw_ = false;
  uint64_t relay_pipe_ = 0;
  Fd master_;
  Fd stop_;
  std::pair<Fd, Fd> input_;
  std::vector<std::pair<Fd, Fd>> outputs_;
  std::list<Relay> relays_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_STDIO_H_
