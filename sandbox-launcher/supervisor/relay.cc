#include "sandbox-launcher/supervisor/relay.h"

#include <poll.h>

#include <array>
#include <thread>
#include <vector>

#include "sandbox-launcher/supervisor/foreground.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

bool WaitUntilReady(int fd, short events, int stop) {
  std::array<pollfd, 2> fds = {{{fd, events, 0}, {stop, POLLIN, 0}}};
  TEMP_FAILURE_RETRY(poll(fds.data(), fds.size(), -1));
  return fds[1].revents == 0;
}

absl::Status Copy(int from, int to, int stop) {
  std::vector<char> buffer(1 << 16);
  const bool is_keyboard = isatty(from) != 0;
  while (WaitUntilReady(from, POLLIN, stop)) {
    // These keys are for the shell.
    if (is_keyboard && !IsInForeground(from)) {
      usleep(50'000);
      continue;
    }
    const ssize_t size = read(from, buffer.data(), buffer.size());
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (size <= 0) break;
    const absl::string_view left =
        WriteWhenReady(to, {buffer.data(), static_cast<size_t>(size)}, stop);
    if (left.empty()) continue;
    if (errno == EPIPE || errno == EIO || errno == ECONNRESET) break;
    if (errno != 0) return ErrnoError("cannot pass on the workload's output");
    // What was read but never delivered stays in the file for its next reader.
    lseek(from, -std::ssize(left), SEEK_CUR);
    break;
  }
  return absl::OkStatus();
}

}  // namespace

absl::string_view WriteWhenReady(int to, absl::string_view bytes, int stop) {
  while (!bytes.empty()) {
    if (const ssize_t wrote = write(to, bytes.data(), bytes.size()); wrote >= 0) {
      bytes.remove_prefix(wrote);
    } else if (errno != EAGAIN && errno != EINTR) {
      break;
    } else if (!WaitUntilReady(to, POLLOUT, stop)) {
      errno = 0;
      break;
    }
  }
  return bytes;
}

absl::Status OutputDropped() {
  return Error("the last of the workload's output was dropped, because nothing was reading it");
}

// Detached, because nothing interrupts a write to a reader that has stalled.
Relay::Relay(Fd from, Fd to, int stop) {
  std::promise<absl::Status> done;
  status_ = done.get_future();
  // The thread keeps these rights. Some files judge each write by who makes it.
  const ServedRights served;
  std::thread([from = std::move(from), to = std::move(to), stop, done = std::move(done)]() mutable {
    const absl::Status status = Copy(from.get(), to.get(), stop);
    from.Close();
    to.Close();
    done.set_value(status);
  }).detach();
}

absl::Status Relay::Finish(absl::Time deadline) {
  if (deadline != absl::InfiniteFuture() &&
      status_.wait_until(absl::ToChronoTime(deadline)) != std::future_status::ready) {
    return OutputDropped();
  }
  return status_.get();
}

}  // namespace picket
