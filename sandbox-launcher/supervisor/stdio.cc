#include "sandbox-launcher/supervisor/stdio.h"

#include <linux/magic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "base/channel.h"
#include "base/files.h"

namespace picket {

namespace {

Fd Duplicate(int fd) { return Fd(fcntl(fd, F_DUPFD_CLOEXEC, 3)); }

struct stat Stat(int fd) {
  struct stat info{};
  fstat(fd, &info);
  return info;
}

bool SameFile(int a, int b) {
  return Stat(a).st_dev == Stat(b).st_dev && Stat(a).st_ino == Stat(b).st_ino;
}

// A closed stdout has become a read-only /dev/null, whose relay reports the first lost byte.
bool IsUsableNullDevice(int fd) {
  const struct stat info = Stat(fd);
  return S_ISCHR(info.st_mode) && info.st_rdev == makedev(1, 3) &&
         (fd != STDOUT_FILENO || (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY);
}

bool IsAnonymousPipe(int fd) {
  struct statfs info{};
  return fstatfs(fd, &info) == 0 && info.f_type == PIPEFS_MAGIC;
}

// A job in the background must leave the keyboard alone. With stdin piped, a pager or a prompt
// still reads keys, through /dev/tty.
int FindKeyboard() {
  const pid_t foreground = tcgetpgrp(STDOUT_FILENO);
  if (foreground >= 0 && foreground != getpgrp()) return -1;
  if (SameFile(STDIN_FILENO, STDOUT_FILENO)) return STDIN_FILENO;
  return (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDWR ? STDOUT_FILENO : -1;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Stdio>> Stdio::Plan(bool remote) {
  std::unique_ptr<Stdio> stdio(new Stdio());
  stdio->remote_ = remote;
  ASSIGN_OR_RETURN(stdio->stop_, Own(eventfd(0, EFD_CLOEXEC), "cannot make an eventfd"));
  if (tcgetattr(STDOUT_FILENO, &stdio->settings_) == 0) {
    stdio->keyboard_ = FindKeyboard();
    stdio->terminal_fds_ = (stdio->keyboard_ == STDIN_FILENO ? 1 : 0) | 2 |
                           (SameFile(STDOUT_FILENO, STDERR_FILENO) ? 4 : 0);
  }
  if (remote && stdio->terminal_fds_ != 0) {
    ASSIGN_OR_RETURN(stdio->terminal_socket_, SocketPair(SOCK_STREAM));
  }
  for (int fd = 0; fd < 3; ++fd) RETURN_IF_ERROR(stdio->PlanStream(fd));
  return stdio;
}

absl::Status Stdio::PlanStream(int fd) {
  Fd& given = workload_fds_.at(fd);
  if ((terminal_fds_ >> fd & 1) != 0 || IsUsableNullDevice(fd)) {
    ASSIGN_OR_RETURN(given, Open("/dev/null", O_RDWR));
    return absl::OkStatus();
  }
  if (IsAnonymousPipe(fd) && !remote_) {
    given = Duplicate(fd);
  } else if (fd == STDERR_FILENO && SameFile(STDOUT_FILENO, fd)) {
    // One pipe for both keeps their order.
    given = Duplicate(workload_fds_[STDOUT_FILENO].get());
  } else {
    std::array<int, 2> ends{};
    RETURN_IF_ERROR(Check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe"));
    given = Fd(ends[fd == STDIN_FILENO ? 0 : 1]);
    if (fd == STDIN_FILENO) {
      fcntl(ends[1], F_SETFL, O_NONBLOCK);
      input_ = {Duplicate(fd), Fd(ends[1])};
      relay_pipe_ = Stat(ends[0]).st_ino;
    } else {
      outputs_.emplace_back(Fd(ends[0]), Duplicate(fd));
    }
  }
  // So that another user than the pipe's maker can open /dev/stdin or /dev/stdout.
  const mode_t access = fd == STDIN_FILENO ? 0444 : 0222;
  return Check(fchmod(given.get(), (Stat(given.get()).st_mode & 0777) | access),
               "cannot share a pipe");
}

void Stdio::Describe(InitSpec& spec) const {
  spec.terminal_fds = terminal_fds_;
  spec.relays_terminal = remote_;
  spec.settings = settings_;
  // Unless it is raw, the outer terminal processes output itself.
  if (keyboard_ < 0) spec.settings.c_oflag &= ~OPOST;
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &spec.size);
}

std::array<int, 4> Stdio::WorkloadFds() const {
  return {workload_fds_[0].get(), workload_fds_[1].get(), workload_fds_[2].get(),
          terminal_socket_.second.get()};
}

absl::Status Stdio::Start() {
  // A relayed stdin stays open here, so that what the workload leaves unread can be counted.
  for (int fd = relay_pipe_ != 0 ? 1 : 0; fd < 3; ++fd) workload_fds_.at(fd).Close();
  if (input_.first.valid())
    relays_.emplace_back(std::move(input_.first), std::move(input_.second), stop_.get());
  for (auto& [from, to] : outputs_) relays_.emplace_back(std::move(from), std::move(to));
  terminal_socket_.second.Close();
  return terminal_socket_.first.valid() ? AttachTerminal(std::move(terminal_socket_.first))
                                        : absl::OkStatus();
}

absl::Status Stdio::AttachTerminal(Fd master) {
  master_ = std::move(master);
  RETURN_IF_ERROR(
      Check(fcntl(master_.get(), F_SETFL, O_NONBLOCK), "cannot use the sandbox's terminal"));
  SetRaw(true);
  FollowWindowSize();
  if (keyboard_ >= 0)
    relays_.emplace_back(Duplicate(keyboard_), Duplicate(master_.get()), stop_.get());
  relays_.emplace_back(Duplicate(master_.get()), Duplicate(STDOUT_FILENO));
  return absl::OkStatus();
}

InitMessage Stdio::FollowWindowSize() const {
  winsize size{};
  if (master_.valid() && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
    ioctl(master_.get(), TIOCSWINSZ, &size);
  return {InitMessage::kResize, size.ws_row << 16 | size.ws_col};
}

void Stdio::SetRaw(bool raw) {
  if (keyboard_ < 0 || std::exchange(raw_, raw) == raw) return;
  termios settings = settings_;
  if (raw) cfmakeraw(&settings);
  tcsetattr(keyboard_, TCSANOW, &settings);
}

absl::Status Stdio::Finish(absl::Time deadline) {
  eventfd_write(stop_.get(), 1);
  absl::Status status;
  for (Relay& relay : relays_) status.Update(relay.Finish(deadline));
  relays_.clear();
  SetRaw(false);
  // A script that reads its own lines from this file goes on where the workload stopped.
  if (int unread = 0; relay_pipe_ != 0 && ioctl(workload_fds_[0].get(), FIONREAD, &unread) == 0)
    lseek(STDIN_FILENO, -unread, SEEK_CUR);
  workload_fds_[0].Close();
  return status;
}

}  // namespace picket
