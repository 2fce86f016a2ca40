#include "sandbox-launcher/relay.h"

#include <poll.h>

#include <array>
#include <vector>

namespace picket {

namespace {

bool WaitUntilReady(int fd, short events, int stop) {
  std::array<pollfd, 2> fds = {{{fd, events, 0}, {stop, POLLIN, 0}}};
  TEMP_FAILURE_RETRY(poll(fds.data(), fds.size(), -1));
  return fds[1].revents == 0;
}

absl::Status Copy(int from, int to, int stop) {
  std::vector<char> buffer(1 << 16);
  while (WaitUntilReady(from, POLLIN, stop)) {
    const ssize_t size = read(from, buffer.data(), buffer.size());
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (size <= 0) break;
    for (ssize_t done = 0; done < size;) {
      const ssize_t wrote = write(to, &buffer[done], size - done);
      if (wrote >= 0) {
        done += wrote;
      } else if (errno == EPIPE || errno == EIO || errno == ECONNRESET) {
        return absl::OkStatus();
      } else if (errno != EAGAIN && errno != EINTR) {
        return ErrnoError("cannot pass on the workload's output");
      } else if (!WaitUntilReady(to, POLLOUT, stop)) {
        // What was read but never delivered stays in the file for its next reader.
        lseek(from, done - size, SEEK_CUR);
        return absl::OkStatus();
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

Relay::Relay(Fd from, Fd to, int stop)
    : thread_([this, stop](const Fd source,
                           const Fd sink) { status_ = Copy(source.get(), sink.get(), stop); },
              std::move(from), std::move(to)) {}

absl::Status Relay::Finish() {
  if (thread_.joinable()) thread_.join();
  return status_;
}

}  // namespace picket
