// The descriptors that a workload starts with: stdin, stdout, stderr, and any other that the caller
// left open. It never holds a file, folder, socket or terminal of the host, which it could reopen
// or steer: only pipes, /dev/null, and a terminal of its own.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_STDIO_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_STDIO_H_

#include <list>
#include <memory>
#include <vector>

#include "absl/time/time.h"
#include "base/fd.h"
#include "sandbox-launcher/init/protocol.h"
#include "sandbox-launcher/supervisor/relay.h"
#include "sandbox-launcher/supervisor/reporter.h"
#include "sandbox-launcher/supervisor/terminal.h"

namespace picket {

class Stdio {
 public:
  // `others` are the descriptors beyond the standard three. With `remote`, the workload is under
  // another kernel, and gets no pipe of the caller's.
  static absl::StatusOr<std::unique_ptr<Stdio>> Plan(const std::vector<int>& others, bool remote,
                                                     Reporter& reporter);
  ~Stdio() { Finish(absl::InfiniteFuture(), false).IgnoreError(); }

  void Describe(InitSpec& spec) const;
  // From kExtraFd on, which is -1 unless the terminal comes through a socket.
  std::vector<int> WorkloadFds() const;
  // The inode of stdin, where only Picket made it a pipe.
  uint64_t relay_pipe() const;
  // Null unless stdout is one.
  Terminal* terminal() const { return terminal_.get(); }

  // Call once init has the descriptors.
  absl::Status Start();
  // Call once the workload is gone. Waits until all its output is passed on. One that was
  // `interrupted` had no chance to put the terminal back.
  absl::Status Finish(absl::Time deadline, bool interrupted);

 private:
  struct Stream {
    int number = 0;  // the same for the caller and the workload
    bool is_input = false;
    bool is_terminal = false;
    Fd given;
    Fd relayed;  // the other end of that, where it is a pipe of Picket's
  };

  Stdio() = default;
  absl::Status PlanStream(int fd, bool remote);

  std::unique_ptr<Terminal> terminal_;
  std::vector<Stream> streams_;
  Fd stop_;
  std::list<Relay> relays_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_STDIO_H_
