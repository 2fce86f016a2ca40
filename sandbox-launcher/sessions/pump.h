// Copies one descriptor to another on an event loop. A sink that stalls holds up only its source.
#ifndef PICKET_SANDBOX_LAUNCHER_SESSIONS_PUMP_H_
#define PICKET_SANDBOX_LAUNCHER_SESSIONS_PUMP_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/timer.h"
#include "sandbox-launcher/sessions/output_log.h"

namespace picket {

class Pump {
 public:
  struct Parts {
    EventLoop& loop;
    Fd source;
    Fd sink;
    OutputLog* overflow = nullptr;  // takes over from a sink that is dropped; without one, it ends
    std::function<void()> on_change = [] {};  // the sink or the source has been closed
  };

  // It makes both descriptors non-blocking.
  explicit Pump(Parts parts);
  Pump(const Pump&) = delete;
  ~Pump();

  // For a command that has ended: passes on what it wrote, and then drops the sink, even if a
  // process in the background keeps the source open.
  void Linger();
  void DropSink();
  // For a sandbox that has ended: leaves all that is left in the sink's buffer, without waiting for
  // its reader.
  void Finish();

  bool has_sink() const { return parts_.sink.valid(); }
  bool is_open() const { return parts_.source.valid(); }

 private:
  // Returns whether there were bytes.
  bool Read();
  void Step();
  void Await();
  void CloseSink();
  void Close();

  Parts parts_;
  Timer timer_{parts_.loop};
  std::string pending_;
  bool reader_left_ = false;
  bool lingers_ = false;
  // How much more it passes on, and how much longer it waits for the source, while it lingers.
  int64_t bytes_left_ = 4 << 20;
  absl::Duration patience_ = absl::Milliseconds(200);
  std::optional<absl::Duration> waiting_since_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SESSIONS_PUMP_H_
