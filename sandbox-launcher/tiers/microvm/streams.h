// A workload's stdio and terminal, carried in frames. Each has a window of its own, so a reader
// that stalls holds up neither the others nor the events.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_STREAMS_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_STREAMS_H_

#include <algorithm>
#include <cstdint>
#include <map>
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
  void AddSource(StreamId stream, Fd fd);
  void AddSink(StreamId stream, Fd fd);

  // Keeps what comes for a sink that is yet to be added. For any other unknown one, it is dropped.
  void ExpectSink(StreamId stream) { sinks_.try_emplace(stream); }

  // Fails where the other side has passed its window.
  absl::Status OnData(StreamId stream, absl::string_view bytes);
  void OnRoom(StreamId stream, uint64_t bytes);

  // How much of a source was never used, if the other side passed on `unread` bytes in vain.
  uint64_t Unused(StreamId stream, uint64_t unread) const;

  // For a command that has ended: sends what a source holds now, whatever its window, and tells the
  // other side that a sink has no reader.
  void FlushSource(StreamId stream);
  void DropSink(StreamId stream);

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

  void WatchSource(StreamId stream);
  // Returns whether there may be more.
  bool Read(StreamId stream);
  void Write(StreamId stream);
  void Close(Fd& fd);
  void CloseSource(StreamId stream);

  EventLoop& loop_;
  FrameLink& link_;
  // Those of the main command stay when they have ended.
  std::map<StreamId, Source> sources_;
  std::map<StreamId, Sink> sinks_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_STREAMS_H_
