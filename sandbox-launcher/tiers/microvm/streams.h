// A workload's stdio and terminal, carried in frames. Each has a window of its own, so a reader
// that stalls holds up neither the others nor the events.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_STREAMS_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_STREAMS_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "sandbox-launcher/tiers/microvm/frames.h"
#include "sandbox-launcher/tiers/microvm/report.h"

namespace picket {

class Streams {
 public:
  Streams(EventLoop& loop, FrameLink& link) : loop_(loop), link_(link) {}
  Streams(const Streams&) = delete;
  ~Streams();

  // What is read from a source comes out of the other side's sink.
  void AddSource(uint8_t stream, Fd fd);
  void AddSink(uint8_t stream, Fd fd);

  // Fails where the other side has passed its window.
  absl::Status OnData(uint8_t stream, absl::string_view bytes);
  void OnRoom(uint8_t stream, uint64_t bytes);

  // How much of a source was never used, if the other side passed on `unread` bytes in vain.
  uint64_t Unused(uint8_t stream, uint64_t unread) const {
    return std::min(sources_[stream].sent,
                    sources_[stream].in_flight + std::min(unread, sources_[stream].sent));
  }

  // Once the workload is gone: sends what it left in the sources, whatever their windows.
  void FlushSources();
  // Leaves what the sinks have not taken to threads of their own, and closes all else.
  absl::Status HandOver();

 private:
  struct Source {
    Fd fd;
    size_t in_flight = 0;
    uint64_t sent = 0;
  };
  struct Sink {
    Fd fd;
    std::string waiting;
    bool ended = false;
  };

  void WatchSource(uint8_t stream);
  // Returns whether there may be more.
  bool Read(uint8_t stream);
  void Write(uint8_t stream);
  void Close(Fd& fd);

  EventLoop& loop_;
  FrameLink& link_;
  std::array<Source, kStreams> sources_;
  std::array<Sink, kStreams> sinks_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_STREAMS_H_
