// Joins the caller's terminal to the sandbox's own. The workload never holds the caller's, which it
// could steer.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_TERMINAL_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_TERMINAL_H_

#include <termios.h>

#include <memory>
#include <optional>

#include "base/fd.h"
#include "sandbox-launcher/init/protocol.h"
#include "sandbox-launcher/supervisor/relay.h"
#include "sandbox-launcher/supervisor/reporter.h"
#include "sandbox-launcher/supervisor/screen.h"

namespace picket {

class Terminal {
 public:
  // Null unless stdout is a terminal. With `remote`, the sandbox's comes through a socket.
  static absl::StatusOr<std::unique_ptr<Terminal>> Find(bool remote, Reporter& reporter);
  ~Terminal() { ReleaseKeyboard(); }

  void Describe(InitSpec& spec) const;
  // The sandbox's end of that socket, or -1.
  int socket() const { return socket_.second.get(); }
  // Call it once init has the descriptors.
  absl::Status Start();
  absl::Status Attach(Fd master);
  // Has Picket's own lines go through the screen, where stderr is that terminal too. Attach calls
  // it.
  void CarryMessages();

  // Returns the message that tells an init which relays the terminal.
  InitMessage FollowWindowSize() const;

  // Gives the keys and the screen back to the user, while the sandbox is frozen.
  void Release();
  // The reverse. A job in the background gets no keys. Returns whether the workload has a whole
  // screen to draw anew.
  bool Take();
  bool has_keyboard() const { return keys_.has_value(); }
  // Whether a later Take could get it.
  bool awaits_keyboard() const { return keyboard_ >= 0 && screen_ && !keys_; }

  // Call it once the workload is gone. With `reset`, whatever modes it left on are turned off.
  absl::Status Finish(absl::Time deadline, bool reset);

 private:
  explicit Terminal(Reporter& reporter) : reporter_(reporter) {}
  void TakeKeyboard();
  void ReleaseKeyboard();

  Reporter& reporter_;
  int keyboard_ = -1;   // a descriptor that reads the terminal, if there is one
  termios settings_{};  // the user's
  std::pair<Fd, Fd> socket_;
  Fd master_;
  std::shared_ptr<Screen> screen_;
  Fd stop_keys_;
  std::optional<Relay> keys_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_TERMINAL_H_
