#include "sandbox-launcher/supervisor/terminal.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "absl/time/clock.h"
#include "base/channel.h"
#include "sandbox-launcher/supervisor/descriptor_kinds.h"
#include "sandbox-launcher/supervisor/foreground.h"

namespace picket {

absl::StatusOr<std::unique_ptr<Terminal>> Terminal::Find(bool remote, Reporter& reporter) {
  std::unique_ptr<Terminal> terminal(new Terminal(reporter));
  if (tcgetattr(STDOUT_FILENO, &terminal->settings_) != 0) return nullptr;
  // With stdin piped, a pager or a prompt still reads keys, through /dev/tty.
  if (AccessModeOf(STDOUT_FILENO) == O_RDWR) terminal->keyboard_ = STDOUT_FILENO;
  if (IsSameFile(STDIN_FILENO, STDOUT_FILENO)) terminal->keyboard_ = STDIN_FILENO;
  if (remote) {
    ASSIGN_OR_RETURN(terminal->socket_, SocketPair(SOCK_STREAM));
  }
  return terminal;
}

void Terminal::Describe(InitSpec& spec) const {
  spec.relays_terminal = socket_.first.valid();
  spec.settings = settings_;
  // Unless it is raw, the caller's terminal processes output itself.
  if (keyboard_ < 0) spec.settings.c_oflag &= ~OPOST;
  // Behind a prompt, the settings are those of the shell's line editor.
  if (!IsInForeground(STDOUT_FILENO)) {
    spec.settings.c_lflag |= ICANON | ECHO;
    spec.settings.c_iflag |= ICRNL;
  }
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &spec.size);
}

absl::Status Terminal::Start() {
  socket_.second.Close();
  return socket_.first.valid() ? Attach(std::move(socket_.first)) : absl::OkStatus();
}

absl::Status Terminal::Attach(Fd master) {
  master_ = std::move(master);
  RETURN_IF_ERROR(
      Check(fcntl(master_.get(), F_SETFL, O_NONBLOCK), "cannot use the sandbox's terminal"));
  ASSIGN_OR_RETURN(stop_keys_,
                   Own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd"));
  FollowWindowSize();
  TakeKeyboard();
  ASSIGN_OR_RETURN(screen_, Screen::Start(Duplicate(master_.get())));
  CarryMessages();
  return absl::OkStatus();
}

void Terminal::CarryMessages() {
  if (screen_ && IsSameFile(STDOUT_FILENO, STDERR_FILENO))
    reporter_.SendTo([screen = screen_](std::string line) { screen->Tell(std::move(line)); });
}

InitMessage Terminal::FollowWindowSize() const {
  winsize size{};
  if (master_.valid() && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
    ioctl(master_.get(), TIOCSWINSZ, &size);
  return {InitMessage::kResize, PackWindowSize(size)};
}

void Terminal::TakeKeyboard() {
  if (!IsInForeground(STDOUT_FILENO)) return ReleaseKeyboard();
  if (keyboard_ < 0) return;
  if (!keys_) {
    tcgetattr(keyboard_, &settings_);
    eventfd_t ignored = 0;
    eventfd_read(stop_keys_.get(), &ignored);
    keys_.emplace(Duplicate(keyboard_), Duplicate(master_.get()), stop_keys_.get());
  }
  // Also where it was raw before, since a shell resets the terminal when a job stops.
  termios raw = settings_;
  cfmakeraw(&raw);
  tcsetattr(keyboard_, TCSANOW, &raw);
}

void Terminal::ReleaseKeyboard() {
  if (!keys_) return;
  eventfd_write(stop_keys_.get(), 1);
  // Another reader may have taken the key that the relay is waiting for.
  keys_->Finish(absl::Now() + absl::Seconds(1)).IgnoreError();
  keys_.reset();
  if (IsInForeground(STDOUT_FILENO)) tcsetattr(keyboard_, TCSANOW, &settings_);
}

void Terminal::Release() {
  if (screen_) screen_->Leave();
  ReleaseKeyboard();
}

bool Terminal::Take() {
  if (!screen_) return false;
  TakeKeyboard();
  return IsInForeground(STDOUT_FILENO) && screen_->Return();
}

absl::Status Terminal::Finish(absl::Time deadline, bool reset) {
  absl::Status finished = screen_ ? screen_->Finish(deadline, reset) : absl::OkStatus();
  ReleaseKeyboard();
  return finished;
}

}  // namespace picket
