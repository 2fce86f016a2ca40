// Messages between Picket's own processes: CBOR frames, and descriptors, over a stream socket.
#ifndef PICKET_BASE_CHANNEL_H_
#define PICKET_BASE_CHANNEL_H_

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "base/fd.h"
#include "base/json.h"
#include "base/status.h"

namespace picket {

class Channel {
 public:
  explicit Channel(Fd socket, size_t max_frame_bytes = 128 << 20)
      : socket_(std::move(socket)), max_frame_bytes_(max_frame_bytes) {}

  absl::Status Send(const Json& message, std::span<const int> fds = {});

  // Both fail with Unavailable once the other end has closed.
  absl::StatusOr<Json> Receive();
  // Empty if no whole message has arrived yet.
  absl::StatusOr<std::optional<Json>> TryReceive();

  // The descriptors that came with the messages so far.
  std::vector<Fd> TakeFds() { return std::exchange(fds_, {}); }

  int fd() const { return socket_.get(); }

 private:
  absl::StatusOr<std::optional<Json>> Read(int flags);

  Fd socket_;
  size_t max_frame_bytes_;
  std::string frame_;
  std::vector<Fd> fds_;
};

absl::StatusOr<std::pair<Fd, Fd>> SocketPair(int type);
// Sets how long a connect, a send or a receive may wait.
void SetSocketTimeout(int socket, absl::Duration timeout);

}  // namespace picket

#endif  // PICKET_BASE_CHANNEL_H_
