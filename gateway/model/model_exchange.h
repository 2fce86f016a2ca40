// Reads one HTTP request and its reply for a model's turn or an MCP call. It does no I/O.
#ifndef PICKET_GATEWAY_MODEL_MODEL_EXCHANGE_H_
#define PICKET_GATEWAY_MODEL_MODEL_EXCHANGE_H_

#include <memory>
#include <optional>
#include <string>

#include "gateway/http/http_reader.h"
#include "gateway/http/http_request.h"
#include "gateway/model/endpoint.h"
#include "gateway/model/event_framer.h"
#include "gateway/model/mcp_call.h"
#include "gateway/model/model_turn.h"

namespace picket {

// What cannot be read is recorded as a gap, and passes as it is. Where a tool rule or the token
// limit depends on it, the method fails, and the caller must pass nothing more.
class ModelExchange {
 public:
  ModelExchange(ModelState& state, std::shared_ptr<ModelReporter> reporter, HostRole role)
      : state_(state), reporter_(std::move(reporter)), role_(role), memory_(state.held_bytes) {}

  absl::Status Begin(HttpHead& request, const RequestSubject& subject, bool has_body);
  // If so, nothing is sent before EndRequest, and the body goes to Hold.
  bool holds_request() const { return holds_request_; }
  // Returns false once it holds too much. Call EndRequest then, and send the rest as it comes.
  bool Hold(absl::string_view piece);
  // Returns the JSON with which the gateway must answer in the host's place, or null.
  absl::StatusOr<Json> EndRequest(HttpHead& request);
  std::string TakeBody();

  // Returns whether the reply's body must go through ReadReply, decoded.
  absl::StatusOr<bool> BeginReply(const HttpHead& reply, bool has_body);
  // Each returns what may be passed on so far.
  absl::StatusOr<std::string> ReadReply(absl::string_view bytes) { return Read(bytes, false); }
  absl::StatusOr<std::string> EndReply() { return Read("", true); }
  // Whether the reply could still be refused, so that its head should wait for its first event.
  bool may_refuse_reply() const {
    return turn_ && !passes_unread_ && state_.settings.refuses_unread;
  }

  // Whether the request is for a WebSocket that a ModelSocket must read.
  bool opens_socket() const { return opens_socket_; }

 private:
  // Records the gap. Fails if the traffic is refused.
  absl::Status Unread(absl::string_view what, const absl::Status& why);
  absl::StatusOr<Json> ReadRequest(HttpHead& request);
  absl::StatusOr<std::string> Read(absl::string_view bytes, bool at_end);
  absl::Status ReadEvents(bool at_end, std::string& output);

  ModelState& state_;
  const std::shared_ptr<ModelReporter> reporter_;
  const HostRole role_;
  MemoryShare memory_;
  ModelEndpoint endpoint_;
  std::string description_;  // its method and its path
  bool holds_request_ = false;
  bool expects_json_ = false;
  bool opens_socket_ = false;
  bool is_rpc_ = false;
  bool passes_unread_ = false;
  std::string body_;
  absl::Status held_;  // fails once the body is too large
  std::optional<ModelTurn> turn_;
  std::optional<McpCall> mcp_call_;
  EventFramer framer_;
  size_t silent_events_ = 0;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_MODEL_MODEL_EXCHANGE_H_
