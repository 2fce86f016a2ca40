// Redacts secrets' values in a server's WebSocket frames, however a message is fragmented.
#ifndef PICKET_GATEWAY_HTTP_WEBSOCKET_REDACTOR_H_
#define PICKET_GATEWAY_HTTP_WEBSOCKET_REDACTOR_H_

#include <deque>
#include <string>
#include <utility>

#include "base/status.h"
#include "gateway/http/redactor.h"

namespace picket {

// Frames keep their sizes and their order. Beast reads frames only as the endpoint of a
// connection, so their heads are read here.
class WebSocketRedactor {
 public:
  explicit WebSocketRedactor(std::span<const std::string> echoes)
      : echoes_(echoes), message_(echoes) {}

  // Returns what may be passed on so far. Fails on a frame that is compressed, masked or malformed.
  absl::StatusOr<std::string> Add(absl::string_view bytes);

 private:
  // Returns how many bytes it took; 0 until a data frame's head, or a control frame, is whole.
  absl::StatusOr<size_t> BeginFrame(absl::string_view bytes);
  void Release(absl::string_view payload, std::string& output);

  std::span<const std::string> echoes_;
  Redactor message_;
  std::string input_;
  uint64_t left_ = 0;    // of the current frame's payload
  bool is_last_ = true;  // the current frame ends its message
  // Heads and control frames that wait behind held bytes, by how many bytes of payload precede
  // them.
  std::deque<std::pair<uint64_t, std::string>> waiting_;
  uint64_t released_ = 0;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_WEBSOCKET_REDACTOR_H_
