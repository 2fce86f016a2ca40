#include "sandbox-launcher/sessions/command_streams.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "base/channel.h"
#include "base/files.h"
#include "sandbox-launcher/supervisor/descriptor_kinds.h"

namespace picket {
namespace {

// Opened anew, so that its flags are not the client's.
absl::StatusOr<Fd> OpenCommandInput(int given, bool is_relayed) {
  ASSIGN_OR_RETURN(Fd input, Open(PathOfFd(given), O_RDONLY));
  // The mode lets the workload open /dev/stdin. To the sensor, a sticky pipe of root's is one that
  // only Picket put there.
  const mode_t mode = is_relayed ? S_ISVTX | 0444 : (StatusOf(given).st_mode & 0777) | 0444;
  if ((is_relayed && fchown(given, 0, 0) != 0) || fchmod(given, mode) != 0)
    return ErrnoError("cannot share a pipe");
  return input;
}

}  // namespace

absl::StatusOr<Fd> CommandStreams::OpenOutput(int given) {
  ASSIGN_OR_RETURN(Fd sink, picket::Open(PathOfFd(given), O_WRONLY));
  std::array<int, 2> ends{};
  RETURN_IF_ERROR(Check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe"));
  // So that the workload can open /dev/stdout.
  fchmod(ends[1], 0622);
  outputs_.emplace_back(Pump::Parts{loop_, Fd(ends[0]), std::move(sink), &log_, on_change_});
  return Fd(ends[1]);
}

absl::StatusOr<std::vector<Fd>> CommandStreams::Open(const to_sandbox::Exec& request,
                                                     const std::vector<Fd>& given, bool remote,
                                                     InitSpec& spec) {
  if (given.size() != 3 || request.terminal_fds > 7 ||
      (request.terminal_fds != 0 && request.terminal_settings.size() != sizeof(termios)))
    return Error("the request is malformed");
  std::vector<Fd> fds(1);
  spec.fd_numbers = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    const int fd = given[number].get();
    absl::StatusOr<Fd> own = Error("a command takes only pipes and the null device");
    if (IsNullDevice(fd)) {
      own = picket::Open("/dev/null", O_RDWR);
    } else if (number == STDERR_FILENO && IsSameFile(fd, given[STDOUT_FILENO].get())) {
      own = Duplicate(fds.back().get());
    } else if (IsAnonymousPipe(fd) && (fcntl(fd, F_GETFL) & O_PATH) == 0 &&
               AccessModeOf(fd) != (number == STDIN_FILENO ? O_WRONLY : O_RDONLY)) {
      own = number == STDIN_FILENO ? OpenCommandInput(fd, request.relays_input) : OpenOutput(fd);
    }
    ASSIGN_OR_RETURN(fds.emplace_back(), std::move(own));
  }
  spec.terminal_fds = request.terminal_fds;
  if (spec.terminal_fds == 0) return fds;
  std::memcpy(&spec.settings, request.terminal_settings.data(), sizeof(termios));
  spec.size = UnpackWindowSize(request.terminal_size);
  spec.relays_terminal = remote;
  if (remote) {
    ASSIGN_OR_RETURN(std::tie(master_, fds[0]), SocketPair(SOCK_STREAM));
  }
  return fds;
}

absl::StatusOr<Fd> CommandStreams::JoinTerminal(Fd master) {
  ASSIGN_OR_RETURN(auto ends, SocketPair(SOCK_STREAM));
  master_ = std::move(master);
  keys_.emplace(Pump::Parts{loop_, Duplicate(ends.first.get()), Duplicate(master_.get())});
  outputs_.emplace_back(
      Pump::Parts{loop_, Duplicate(master_.get()), std::move(ends.first), &log_, on_change_});
  return std::move(ends.second);
}

void CommandStreams::Resize(int32_t size) const {
  const winsize window = UnpackWindowSize(size);
  ioctl(master_.get(), TIOCSWINSZ, &window);
}

void CommandStreams::Linger() {
  for (Pump& output : outputs_) output.Linger();
}

void CommandStreams::DropSinks() {
  for (Pump& output : outputs_) output.DropSink();
}

void CommandStreams::Finish() {
  for (Pump& output : outputs_) output.Finish();
}

}  // namespace picket
