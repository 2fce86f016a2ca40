// The stdio of one command of `picket exec`. Its output passes through the supervisor, which keeps
// what the client is no longer there to read.
#ifndef PICKET_SANDBOX_LAUNCHER_SESSIONS_COMMAND_STREAMS_H_
#define PICKET_SANDBOX_LAUNCHER_SESSIONS_COMMAND_STREAMS_H_

#include <algorithm>
#include <functional>
#include <list>
#include <optional>
#include <utility>
#include <vector>

#include "sandbox-launcher/init/protocol.h"
#include "sandbox-launcher/sessions/protocol.h"
#include "sandbox-launcher/sessions/pump.h"

namespace picket {

class CommandStreams {
 public:
  // `on_change` is called when has_reader or is_open may have changed.
  CommandStreams(EventLoop& loop, OutputLog& log, std::function<void()> on_change)
      : loop_(loop), log_(log), on_change_(std::move(on_change)) {}

  // Takes the client's three descriptors, and describes the command's in `spec`. Returns those,
  // from kExtraFd on. With `remote`, the command runs under another kernel.
  absl::StatusOr<std::vector<Fd>> Open(const to_sandbox::Exec& request,
                                       const std::vector<Fd>& given, bool remote, InitSpec& spec);

  // Joins the master of the command's terminal to a new socket, and returns the client's end.
  absl::StatusOr<Fd> JoinTerminal(Fd master);
  // Where Open has made a socket that stands for that master.
  Fd TakeRemoteTerminal() { return std::exchange(master_, Fd()); }
  void Resize(int32_t size) const;

  // As for a Pump.
  void Linger();
  void DropSinks();
  void Finish();
  bool has_reader() const { return std::ranges::any_of(outputs_, &Pump::has_sink); }
  bool is_open() const { return std::ranges::any_of(outputs_, &Pump::is_open); }

 private:
  absl::StatusOr<Fd> OpenOutput(int given);

  EventLoop& loop_;
  OutputLog& log_;
  std::function<void()> on_change_;
  std::list<Pump> outputs_;
  std::optional<Pump> keys_;
  Fd master_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SESSIONS_COMMAND_STREAMS_H_
