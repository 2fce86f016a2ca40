#include "sandbox-launcher/tiers/microvm/frames.h"

#include <unistd.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace picket {

namespace {

struct FrameHeader {
  Frame type;
  uint32_t size;
};

constexpr size_t kMaxUnsentBytes = 64 << 20;

}  // namespace

absl::StatusOr<std::optional<std::pair<Frame, absl::string_view>>> TakeFrame(
    absl::string_view& input, size_t limit) {
  FrameHeader header{};
  if (input.copy(reinterpret_cast<char*>(&header), sizeof(header)) < sizeof(header))
    return std::nullopt;
  if (header.size > limit) return Error("a message is too large");
  if (input.size() < sizeof(header) + header.size) return std::nullopt;
  const absl::string_view body = input.substr(sizeof(header), header.size);
  input.remove_prefix(sizeof(header) + header.size);
  return std::pair(header.type, body);
}

FrameLink::FrameLink(EventLoop& loop, Fd stream, size_t frame_limit, Handler handler)
    : loop_(loop),
      stream_(std::move(stream)),
      frame_limit_(frame_limit),
      handler_(std::move(handler)) {
  Watch();
}

void FrameLink::Watch() {
  const auto serve = [this] {
    Write();
    Read();
  };
  loop_.Rewatch(stream_.get(), serve, awaits_room_ ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

void FrameLink::End(const absl::Status& cause) {
  if (!status_.ok()) return;
  status_ = cause;
  loop_.Forget(stream_.get());
  stream_.Close();
}

void FrameLink::Send(Frame type, absl::string_view body) {
  if (!status_.ok()) return;
  absl::StrAppend(&output_, RawBytes(FrameHeader{type, static_cast<uint32_t>(body.size())}), body);
  if (output_.size() > kMaxUnsentBytes) return End(Error("it has stopped reading"));
  if (!awaits_room_) Write();
}

void FrameLink::Order(const Json& order) {
  std::string body;
  Json::to_cbor(order, body);
  Send(Frame::kOrder, body);
}

// A peer that has gone shows in Read, after the last that it sent.
void FrameLink::Write() {
  size_t done = 0;
  while (done < output_.size()) {
    const ssize_t count = write(stream_.get(), &output_[done], output_.size() - done);
    if (count < 0 && errno == EAGAIN) break;
    done = count < 0 ? output_.size() : done + count;
  }
  output_.erase(0, done);
  if (std::exchange(awaits_room_, !output_.empty()) == output_.empty()) Watch();
}

void FrameLink::Read() {
  std::array<char, 64 << 10> buffer;
  const ssize_t count = read(stream_.get(), buffer.data(), buffer.size());
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) return End(absl::UnavailableError("its channel was closed"));
  input_.append(buffer.data(), count);
  absl::string_view rest = input_;
  while (status_.ok()) {
    const auto frame = TakeFrame(rest, frame_limit_);
    if (frame.ok() && !frame->has_value()) break;
    if (const absl::Status handled =
            frame.ok() ? handler_((*frame)->first, (*frame)->second) : frame.status();
        !handled.ok())
      End(handled);
  }
  input_.erase(0, input_.size() - rest.size());
}

}  // namespace picket
