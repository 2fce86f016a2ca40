#include "sandbox-launcher/sessions/pump.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <utility>

namespace picket {

Pump::Pump(Parts parts) : parts_(std::move(parts)) {
  for (const Fd* fd : {&parts_.source, &parts_.sink}) fcntl(fd->get(), F_SETFL, O_NONBLOCK);
  Await();
}

Pump::~Pump() {
  parts_.loop.Forget(parts_.source.get());
  parts_.loop.Forget(parts_.sink.get());
}

bool Pump::Read() {
  std::array<char, 64 << 10> buffer;
  const ssize_t size = read(parts_.source.get(), buffer.data(), buffer.size());
  if (size > 0) pending_.append(buffer.data(), size);
  if (size > 0 && lingers_) bytes_left_ -= size;
  if (size == 0 || (size < 0 && errno != EAGAIN)) {
    parts_.loop.Forget(parts_.source.get());
    parts_.source.Close();
  }
  return size > 0;
}

void Pump::Step() {
  if (waiting_since_) patience_ -= MonotonicNow() - *std::exchange(waiting_since_, std::nullopt);
  if (pending_.empty() && !Read()) {
    if (!is_open()) return Close();
    return lingers_ && has_sink() && patience_ <= absl::ZeroDuration() ? DropSink() : Await();
  }
  if (!has_sink() || bytes_left_ < 0) return DropSink();
  const ssize_t size = write(parts_.sink.get(), pending_.data(), pending_.size());
  reader_left_ = size < 0 && errno != EAGAIN;
  pending_.erase(0, std::max<ssize_t>(size, 0));
  Await();
}

void Pump::Await() {
  const auto step = [this] { Step(); };
  parts_.loop.Rewatch(parts_.source.get(), step, pending_.empty() ? uint32_t{EPOLLIN} : 0);
  parts_.loop.Rewatch(parts_.sink.get(), step,
                      pending_.empty() || reader_left_ ? 0 : uint32_t{EPOLLOUT});
  timer_.Cancel();
  // The writer is to get SIGPIPE, as it would outside. But the reader may have gone with a client
  // that has died, whose sink will be dropped in a moment.
  if (reader_left_) return timer_.Set(absl::Milliseconds(50), [this] { Close(); });
  if (!lingers_ || !has_sink() || !pending_.empty()) return;
  waiting_since_ = MonotonicNow();
  timer_.Set(patience_, step);
}

void Pump::Linger() {
  lingers_ = true;
  if (is_open() && !reader_left_) Step();
}

void Pump::CloseSink() {
  if (!has_sink()) return;
  parts_.loop.Forget(parts_.sink.get());
  // A terminal's socket is also another pump's source, which keeps it open.
  shutdown(parts_.sink.get(), SHUT_WR);
  parts_.sink.Close();
  parts_.on_change();
}

void Pump::DropSink() {
  if (parts_.overflow == nullptr || !is_open()) return Close();
  CloseSink();
  parts_.overflow->Append(std::exchange(pending_, {}));
  reader_left_ = false;
  Await();
}

void Pump::Close() {
  timer_.Cancel();
  CloseSink();
  parts_.loop.Forget(parts_.source.get());
  parts_.source.Close();
  parts_.on_change();
}

void Pump::Finish() {
  // A guest's last output is still being written by a thread.
  constexpr int kLongestPauseMilliseconds = 1000;
  for (pollfd source{parts_.source.get(), POLLIN, 0};
       is_open() && poll(&source, 1, kLongestPauseMilliseconds) == 1;)
    Read();
  if (has_sink() && !pending_.empty()) {
    const int sink = parts_.sink.get();
    const int room = static_cast<int>(pending_.size()) + (512 << 10);
    if (fcntl(sink, F_SETPIPE_SZ, room) < 0)
      setsockopt(sink, SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room));
    pending_.erase(0, std::max<ssize_t>(write(sink, pending_.data(), pending_.size()), 0));
  }
  if (parts_.overflow != nullptr) parts_.overflow->Append(pending_);
  pending_.clear();
  Close();
}

}  // namespace picket
