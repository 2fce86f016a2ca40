#include "gateway/model/model_socket.h"

#include "base/bounded_json.h"

namespace picket {

namespace {

constexpr size_t kMostSocketTurns = 256;

}  // namespace

absl::StatusOr<std::string> ModelSocket::Read(WebSocketReader& reader, absl::string_view bytes) {
  reader.Add(bytes);
  if (passes_unread_) return reader.TakeRest();
  std::string output;
  memory_.Release();
  absl::Status read = memory_.Take(client_.held() + server_.held() + event_bytes_);
  if (read.ok()) read = ReadMessages(reader, output);
  if (read.ok()) return output;
  turns_.clear();
  if (absl::IsResourceExhausted(read)) return read;
  const std::string why = absl::StrCat("Picket cannot read a WebSocket: ", read.message());
  reporter_->ReportUnread(why, state_.settings.refuses_unread);
  if (state_.settings.refuses_unread) return absl::PermissionDeniedError(why);
  passes_unread_ = true;
  memory_.Release();
  return output + reader.TakeRest();
}

absl::Status ModelSocket::ReadMessages(WebSocketReader& reader, std::string& output) {
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<WebSocketMessage> message, reader.Next());
    if (!message) return absl::OkStatus();
    absl::StatusOr<std::string> frames = message->raw;
    if (!message->is_control) {
      absl::StatusOr<Json> data = ParseBoundedJson(message->payload);
      if (!data.ok() || !data->is_object()) {
        frames = data.ok() ? Error("a message is not an object") : data.status();
      } else {
        frames = &reader == &client_ ? ReadRequest(*message, *std::move(data))
                                     : ReadEvent(*message, *std::move(data));
      }
    }
    output += frames.ok() ? *frames : message->raw;
    RETURN_IF_ERROR(frames.status());
  }
}

absl::StatusOr<std::string> ModelSocket::ReadRequest(const WebSocketMessage& message, Json data) {
  if (TextOf(data, "type") != "response.create") return message.raw;
  if (state_.is_past_limit()) return TokenLimitError();
  if (turns_.size() == kMostSocketTurns) return Error("too many requests wait for replies");
  ModelTurn& turn = turns_
                        .emplace(std::piecewise_construct, std::tuple(TextOf(data, "stream_id")),
                                 std::forward_as_tuple(state_, reporter_, ModelApi::kResponses))
                        ->second;
  return turn.ReadRequest(message.payload, data) ? WebSocketTextFrame(data.dump(), true)
                                                 : message.raw;
}

absl::StatusOr<std::string> ModelSocket::ReadEvent(const WebSocketMessage& message, Json data) {
  const std::string stream = TextOf(data, "stream_id");
  auto turn = turns_.lower_bound(stream);
  if (turn == turns_.end() || turn->first != stream) {
    // The server can continue a response unasked. Between turns it sends only notices.
    if (!data.contains("response") && !data.contains("item") && !data.contains("delta"))
      return message.raw;
    if (turns_.size() == kMostSocketTurns) return Error("too many replies are open");
    turn = turns_.emplace(std::piecewise_construct, std::tuple(stream),
                          std::forward_as_tuple(state_, reporter_, ModelApi::kResponses));
  }
  event_bytes_ += message.payload.size();
  turn->second.NoteReplyBytes(message.payload);
  ApiEvents events;
  RETURN_IF_ERROR(turn->second.ReadEvent({std::move(data), message.raw}, events));
  if (turn->second.is_over()) {
    RETURN_IF_ERROR(turn->second.CheckEnd());
    turns_.erase(turn);
  }
  if (turns_.empty()) event_bytes_ = 0;
  std::string frames;
  for (const ApiEvent& event : events)
    frames += event.raw.empty()
                  ? WebSocketTextFrame(
                        event.data.dump(-1, ' ', false, Json::error_handler_t::replace), false)
                  : event.raw;
  return frames;
}

}  // namespace picket
