#include "sandbox-launcher/tiers/microvm/streams.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "base/files.h"
#include "sandbox-launcher/supervisor/relay.h"

namespace picket {

namespace {

constexpr size_t kWindowBytes = 256 << 10;
// A window, and the most that a pipe can hold.
constexpr size_t kMaxWaitingStreamBytes = 4 << 20;

std::string OfStream(StreamId stream, absl::string_view bytes) {
  return absl::StrCat(RawBytes(stream), bytes);
}

}  // namespace

Streams::~Streams() {
  for (auto& [stream, source] : sources_) Close(source.fd);
  for (auto& [stream, sink] : sinks_) Close(sink.fd);
}

void Streams::Close(Fd& fd) {
  loop_.Forget(fd.get());
  fd.Close();
}

void Streams::CloseSource(StreamId stream) {
  Close(sources_.at(stream).fd);
  if (!IsOfMainCommand(stream)) sources_.erase(stream);
}

uint64_t Streams::Unused(StreamId stream, uint64_t unread) const {
  const Source& source = sources_.at(stream);
  return std::min(source.sent, source.in_flight + std::min(unread, source.sent));
}

void Streams::AddSource(StreamId stream, Fd fd) {
  fcntl(fd.get(), F_SETFL, O_NONBLOCK);
  sources_[stream].fd = std::move(fd);
  WatchSource(stream);
}

void Streams::AddSink(StreamId stream, Fd fd) {
  fcntl(fd.get(), F_SETFL, O_NONBLOCK);
  sinks_[stream].fd = std::move(fd);
  Write(stream);
}

void Streams::WatchSource(StreamId stream) {
  const Source& source = sources_[stream];
  if (source.fd.valid())
    loop_.Rewatch(
        source.fd.get(), [this, stream] { Read(stream); },
        source.in_flight < kWindowBytes ? uint32_t{EPOLLIN} : 0);
}

bool Streams::Read(StreamId stream) {
  Source& source = sources_[stream];
  std::array<char, 32 << 10> buffer;
  const ssize_t count = read(source.fd.get(), buffer.data(), buffer.size());
  if (count < 0 && errno == EAGAIN) return false;
  const size_t size = std::max<ssize_t>(count, 0);
  link_.Send(Frame::kData, OfStream(stream, {buffer.data(), size}));
  source.in_flight += size;
  source.sent += size;
  if (source.in_flight >= kWindowBytes) WatchSource(stream);
  if (size == 0) CloseSource(stream);
  return size > 0;
}

void Streams::OnRoom(StreamId stream, uint64_t bytes) {
  if (!sources_.contains(stream)) return;
  Source& source = sources_[stream];
  if (bytes == 0) return CloseSource(stream);
  source.in_flight -= std::min(source.in_flight, bytes);
  WatchSource(stream);
}

absl::Status Streams::OnData(StreamId stream, absl::string_view bytes) {
  if (!IsOfMainCommand(stream) && !sinks_.contains(stream)) return absl::OkStatus();
  Sink& sink = sinks_[stream];
  if (sink.ended) return absl::OkStatus();
  if (sink.waiting.size() > kMaxWaitingStreamBytes)
    return Error("it sent output faster than it may");
  sink.waiting.append(bytes.data(), bytes.size());
  sink.ended = bytes.empty();
  Write(stream);
  return absl::OkStatus();
}

void Streams::Write(StreamId stream) {
  Sink& sink = sinks_[stream];
  if (!sink.fd.valid()) return;
  if (!sink.waiting.empty()) {
    const ssize_t count = write(sink.fd.get(), sink.waiting.data(), sink.waiting.size());
    const uint64_t passed = std::max<ssize_t>(count, 0);
    const bool reader_left = count < 0 && errno != EAGAIN;
    sink.waiting.erase(0, reader_left ? std::string::npos : passed);
    sink.ended |= reader_left;
    if (passed > 0 || reader_left) link_.Send(Frame::kRoom, OfStream(stream, RawBytes(passed)));
  }
  if (sink.ended && sink.waiting.empty()) {
    // A terminal's socket is also a source, which keeps it open.
    shutdown(sink.fd.get(), SHUT_WR);
    Close(sink.fd);
    if (!IsOfMainCommand(stream)) sinks_.erase(stream);
    return;
  }
  loop_.Rewatch(
      sink.fd.get(), [this, stream] { Write(stream); },
      sink.waiting.empty() ? 0 : uint32_t{EPOLLOUT});
}

// Bounded by the largest pipe, since a process in the background may write on.
void Streams::FlushSource(StreamId stream) {
  for (int reads = 0; reads < 32 && sources_.contains(stream) && Read(stream);) ++reads;
}

void Streams::DropSink(StreamId stream) {
  if (!sinks_.contains(stream)) return;
  Close(sinks_[stream].fd);
  sinks_.erase(stream);
  link_.Send(Frame::kRoom, OfStream(stream, RawBytes(uint64_t{0})));
}

void Streams::FlushSources() {
  for (auto next = sources_.begin(); next != sources_.end();) {
    const auto& [stream, source] = *next++;
    for (bool more = source.fd.valid(); more;) more = Read(stream);
  }
}

absl::Status Streams::HandOver() {
  for (auto& [stream, source] : sources_) Close(source.fd);
  for (auto& [stream, sink] : sinks_) {
    loop_.Forget(sink.fd.get());
    if (sink.fd.valid() && !sink.waiting.empty()) {
      ASSIGN_OR_RETURN(Fd rest, MemoryFile("picket-output", sink.waiting));
      lseek(rest.get(), 0, SEEK_SET);
      // The thread outlives this object, and the pipe's reader waits for its end.
      const Relay relay(std::move(rest), std::move(sink.fd));
    }
    sink = {};
  }
  return absl::OkStatus();
}

}  // namespace picket
