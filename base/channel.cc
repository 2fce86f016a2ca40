#include "base/channel.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "base/descriptors.h"

namespace picket {

namespace {
constexpr size_t kHeaderBytes = sizeof(uint32_t);

}  // namespace

absl::Status Channel::Send(const Json& message, std::span<const int> fds) {
  std::string frame(kHeaderBytes, '\0');
  Json::to_cbor(message, frame);
  const auto size = static_cast<uint32_t>(frame.size());
  std::memcpy(frame.data(), &size, sizeof(size));
  for (size_t sent = 0; sent < frame.size(); fds = {}) {
    const ssize_t count = SendWithFds(fd(), frame.data() + sent, frame.size() - sent, fds);
    if (count < 0) return absl::UnavailableError(ErrnoError("cannot send").message());
    sent += count;
  }
  return absl::OkStatus();
}

absl::StatusOr<Json> Channel::Receive() {
  ASSIGN_OR_RETURN(std::optional<Json> message, Read(0));
  if (!message) return absl::DeadlineExceededError("no answer came in time");
  return *std::move(message);
}

absl::StatusOr<std::optional<Json>> Channel::TryReceive() { return Read(MSG_DONTWAIT); }

// Never reads past a frame's end, so that poll stays true to what is left.
absl::StatusOr<std::optional<Json>> Channel::Read(int flags) {
  while (true) {
    uint32_t wanted = kHeaderBytes;
    if (frame_.size() >= kHeaderBytes) std::memcpy(&wanted, frame_.data(), kHeaderBytes);
    if (wanted > max_frame_bytes_) return Error("a message is too large");
    if (frame_.size() >= wanted) break;
    std::array<char, 1 << 16> buffer;
    const Received received =
        ReceiveWithFds(fd(), buffer.data(), std::min(buffer.size(), wanted - frame_.size()), flags);
    for (const int passed : received.fds) fds_.emplace_back(passed);
    if (received.size < 0 && errno == EAGAIN) return std::optional<Json>();
    if (received.size <= 0) return absl::UnavailableError("the connection was closed");
    frame_.append(buffer.data(), received.size);
  }
  const std::string frame = std::exchange(frame_, {});
  Json message = Json::from_cbor(frame.begin() + kHeaderBytes, frame.end(), true, false);
  if (!message.is_object()) return Error("a message is malformed");
  return std::optional<Json>(std::move(message));
}

absl::StatusOr<std::pair<Fd, Fd>> SocketPair(int type) {
  std::array<int, 2> ends{};
  RETURN_IF_ERROR(
      Check(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket pair"));
  return std::pair(Fd(ends[0]), Fd(ends[1]));
}

void SetSocketTimeout(int socket, absl::Duration timeout) {
  const timeval time = absl::ToTimeval(timeout);
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(socket, SOL_SOCKET, option, &time, sizeof(time));
}

}  // namespace picket
