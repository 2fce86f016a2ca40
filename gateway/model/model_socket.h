// Reads the turns of the Responses API on a WebSocket. It does no I/O.
#ifndef PICKET_GATEWAY_MODEL_MODEL_SOCKET_H_
#define PICKET_GATEWAY_MODEL_MODEL_SOCKET_H_

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "gateway/http/websocket_reader.h"
#include "gateway/model/model_turn.h"

namespace picket {

// After something that cannot be read, the rest passes as it is, or is refused, as in
// ModelExchange.
class ModelSocket {
 public:
  ModelSocket(ModelState& state, std::shared_ptr<ModelReporter> reporter)
      : state_(state), reporter_(std::move(reporter)), memory_(state.held_bytes) {}

  // Each returns what may be passed on so far.
  absl::StatusOr<std::string> FromClient(absl::string_view bytes) { return Read(client_, bytes); }
  absl::StatusOr<std::string> FromServer(absl::string_view bytes) { return Read(server_, bytes); }

 private:
  absl::StatusOr<std::string> Read(WebSocketReader& reader, absl::string_view bytes);
  absl::Status ReadMessages(WebSocketReader& reader, std::string& output);
  absl::StatusOr<std::string> ReadRequest(const WebSocketMessage& message, Json data);
  absl::StatusOr<std::string> ReadEvent(const WebSocketMessage& message, Json data);

  ModelState& state_;
  const std::shared_ptr<ModelReporter> reporter_;
  MemoryShare memory_;
  WebSocketReader client_;
  WebSocketReader server_;
  std::multimap<std::string, ModelTurn>
      turns_;               // by `stream_id`, each in the order of its requests
  size_t event_bytes_ = 0;  // of the turns that are open
  bool passes_unread_ = false;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_MODEL_MODEL_SOCKET_H_
