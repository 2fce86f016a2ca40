#include "gateway/http/websocket_redactor.h"

#include <algorithm>

namespace picket {

absl::StatusOr<size_t> WebSocketRedactor::BeginFrame(absl::string_view bytes) {
  constexpr uint8_t kFinal = 0x80;
  constexpr uint8_t kExtensionBits = 0x70;
  constexpr uint8_t kControl = 0x08;
  constexpr uint8_t kOpcode = 0x0f;
  constexpr uint8_t kLongestShort = 125;
  constexpr size_t kMostWaiting = 1 << 16;
  if (bytes.size() < 2) return 0;
  const auto kind = static_cast<uint8_t>(bytes[0]);
  uint64_t size = static_cast<uint8_t>(bytes[1]);
  if ((kind & kExtensionBits) != 0 || size > 127)
    return Error("a WebSocket frame is compressed or masked");
  if (waiting_.size() == kMostWaiting) return Error("a WebSocket message has too many fragments");
  const uint64_t position = released_ + message_.held();
  if ((kind & kControl) != 0) {
    if (size > kLongestShort || (kind & kFinal) == 0)
      return Error("a WebSocket control frame is malformed");
    if (bytes.size() < 2 + size) return 0;
    waiting_.emplace_back(position, absl::StrCat(bytes.substr(0, 2),
                                                 Redactor(echoes_).Finish(bytes.substr(2, size))));
    return 2 + size;
  }
  if (((kind & kOpcode) == 0) == is_last_) return Error("a WebSocket fragment is out of place");
  size_t head = 2;
  if (size > kLongestShort) {
    head += size == 126 ? 2 : 8;
    if (bytes.size() < head) return 0;
    size = 0;
    for (const char byte : bytes.substr(2, head - 2)) size = size << 8 | static_cast<uint8_t>(byte);
  }
  waiting_.emplace_back(position, bytes.substr(0, head));
  left_ = size;
  is_last_ = (kind & kFinal) != 0;
  return head;
}

void WebSocketRedactor::Release(absl::string_view payload, std::string& output) {
  const uint64_t end = released_ + payload.size();
  for (; !waiting_.empty() && waiting_.front().first <= end; waiting_.pop_front()) {
    const size_t before = waiting_.front().first - released_;
    absl::StrAppend(&output, payload.substr(0, before), waiting_.front().second);
    payload.remove_prefix(before);
    released_ += before;
  }
  absl::StrAppend(&output, payload);
  released_ = end;
}

absl::StatusOr<std::string> WebSocketRedactor::Add(absl::string_view bytes) {
  absl::StrAppend(&input_, bytes);
  absl::string_view rest = input_;
  std::string output;
  while (!rest.empty()) {
    if (left_ == 0) {
      ASSIGN_OR_RETURN(const size_t used, BeginFrame(rest));
      if (used == 0) break;
      rest.remove_prefix(used);
    }
    const absl::string_view piece = rest.substr(0, std::min<uint64_t>(left_, rest.size()));
    rest.remove_prefix(piece.size());
    left_ -= piece.size();
    Release(left_ == 0 && is_last_ ? message_.Finish(piece) : message_.Add(piece), output);
  }
  input_ = std::string(rest);
  return output;
}

}  // namespace picket
