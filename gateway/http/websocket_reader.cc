#include "gateway/http/websocket_reader.h"

#include <utility>

namespace picket {

namespace {

constexpr uint8_t kFinalFrame = 0x80;
constexpr uint8_t kMaskedFrame = 0x80;
constexpr uint8_t kLongestShortFrame = 125;
constexpr size_t kMaskBytes = 4;

}  // namespace

void WebSocketReader::Add(absl::string_view bytes) {
  input_.erase(0, std::exchange(start_, 0));
  input_.append(bytes.data(), bytes.size());
}

std::string WebSocketReader::TakeRest() {
  return std::exchange(message_, {}).raw +
         std::exchange(input_, {}).substr(std::exchange(start_, 0));
}

absl::StatusOr<std::optional<WebSocketMessage>> WebSocketReader::Next() {
  while (input_.size() - start_ >= 2) {
    const absl::string_view bytes = absl::string_view(input_).substr(start_);
    const auto kind = static_cast<uint8_t>(bytes[0]);
    const bool is_control = (kind & 0x08) != 0;
    const bool continues = (kind & 0x0f) == 0;
    if ((kind & 0x70) != 0) return Error("a WebSocket frame is compressed");
    if (is_control ? (kind & kFinalFrame) == 0 : continues == message_.raw.empty())
      return Error("a WebSocket fragment is out of place");
    uint64_t size = bytes[1] & 0x7f;
    const size_t size_bytes = size <= kLongestShortFrame ? 0 : (size == 126 ? 2 : 8);
    const size_t mask_bytes = (bytes[1] & kMaskedFrame) != 0 ? kMaskBytes : 0;
    const size_t head = 2 + size_bytes + mask_bytes;
    if (bytes.size() < head) break;
    if (size_bytes > 0) size = 0;
    for (const char byte : bytes.substr(2, size_bytes))
      size = size << 8 | static_cast<uint8_t>(byte);
    if (bytes.size() - head < size) break;

    WebSocketMessage control{.is_control = true};
    WebSocketMessage& message = is_control ? control : message_;
    const size_t before = message.payload.size();
    message.raw.append(bytes.data(), head + size);
    message.payload.append(bytes.data() + head, size);
    for (size_t i = 0; mask_bytes > 0 && i < size; ++i) {
      char& byte = message.payload[before + i];
      byte = static_cast<char>(byte ^ bytes[head - kMaskBytes + i % kMaskBytes]);
    }
    start_ += head + size;
    if ((kind & kFinalFrame) != 0) return std::exchange(message, {});
  }
  return std::nullopt;
}

std::string WebSocketTextFrame(absl::string_view payload, bool is_masked) {
  const size_t size = payload.size();
  const size_t size_bytes = size <= kLongestShortFrame ? 0 : (size <= UINT16_MAX ? 2 : 8);
  const size_t short_size = size_bytes == 0 ? size : (size_bytes == 2 ? 126 : 127);
  std::string frame = {static_cast<char>(kFinalFrame | 1),
                       static_cast<char>(short_size | (is_masked ? kMaskedFrame : 0))};
  for (size_t i = size_bytes; i-- > 0;) frame += static_cast<char>(size >> (8 * i));
  return frame.append(is_masked ? kMaskBytes : 0, '\0').append(payload.data(), size);
}

}  // namespace picket
