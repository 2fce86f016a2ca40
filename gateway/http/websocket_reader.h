// Joins WebSocket frames into messages, and writes a message as a frame.
#ifndef PICKET_GATEWAY_HTTP_WEBSOCKET_READER_H_
#define PICKET_GATEWAY_HTTP_WEBSOCKET_READER_H_

#include <optional>
#include <string>

#include "base/status.h"

namespace picket {

struct WebSocketMessage {
  bool is_control = false;
  std::string payload;
  std::string raw;  // its frames as they came
};

// Beast reads frames only as the endpoint of a connection, so they are read here.
class WebSocketReader {
 public:
  void Add(absl::string_view bytes);
  // Returns the next message, if it is all there. A control frame comes ahead of a message that it
  // interrupts. Fails on a frame that is compressed or malformed.
  absl::StatusOr<std::optional<WebSocketMessage>> Next();
  // Returns the bytes of no message so far, and forgets them.
  std::string TakeRest();
  size_t held() const { return input_.size() - start_ + message_.raw.size(); }

 private:
  std::string input_;
  size_t start_ = 0;
  WebSocketMessage message_;  // its fragments so far
};

// A client's frame must be masked. The key is zero, which changes no byte.
std::string WebSocketTextFrame(absl::string_view payload, bool is_masked);

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_WEBSOCKET_READER_H_
