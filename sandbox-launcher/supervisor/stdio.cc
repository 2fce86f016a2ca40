#include "sandbox-launcher/supervisor/stdio.h"

#include <absl/strings/str_join.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "base/files.h"
#include "sandbox-launcher/supervisor/descriptor_kinds.h"

namespace picket {

namespace {

// A closed stdout has become a read-only /dev/null, whose relay reports the first lost byte.
bool IsUsableNullDevice(int fd) {
  return IsNullDevice(fd) && (fd != STDOUT_FILENO || AccessModeOf(fd) != O_RDONLY);
}

// Empty if a pipe can stand for this descriptor, which is not one of the standard three.
std::string WhyNotPassed(int fd) {
  const mode_t mode = StatusOf(fd).st_mode;
  const bool holds_data = S_ISREG(mode) || S_ISFIFO(mode);
  if (IsUsableNullDevice(fd) || IsSameFile(fd, STDOUT_FILENO) || IsSameFile(fd, STDERR_FILENO))
    return "";
  if (S_ISDIR(mode)) return "a folder";
  if (S_ISSOCK(mode)) return "a socket";
  if (!holds_data || (fcntl(fd, F_GETFL) & O_PATH) != 0) return "neither a file nor a pipe";
  return AccessModeOf(fd) == O_RDWR ? "open for both reading and writing" : "";
}

}  // namespace

absl::StatusOr<std::unique_ptr<Stdio>> Stdio::Plan(const std::vector<int>& others, bool remote,
                                                   Reporter& reporter) {
  std::unique_ptr<Stdio> stdio(new Stdio());
  ASSIGN_OR_RETURN(stdio->stop_, Own(eventfd(0, EFD_CLOEXEC), "cannot make an eventfd"));
  ASSIGN_OR_RETURN(stdio->terminal_, Terminal::Find(remote, reporter));
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    RETURN_IF_ERROR(stdio->PlanStream(fd, remote));
  std::vector<std::string> withheld;
  for (const int fd : others) {
    const std::string why = stdio->streams_.size() < kMostWorkloadFds
                                ? WhyNotPassed(fd)
                                : absl::StrCat("past the limit of ", kMostWorkloadFds);
    if (why.empty()) {
      RETURN_IF_ERROR(stdio->PlanStream(fd, remote));
    } else {
      withheld.push_back(absl::StrCat(fd, " (", why, ")"));
    }
  }
  if (!withheld.empty())
    reporter.Tell(absl::StrCat("the workload does not get descriptor",
                               withheld.size() > 1 ? "s " : " ", absl::StrJoin(withheld, ", ")));
  return stdio;
}

absl::Status Stdio::PlanStream(int fd, bool remote) {
  Stream stream{.number = fd,
                .is_input = fd > STDERR_FILENO ? AccessModeOf(fd) == O_RDONLY : fd == STDIN_FILENO,
                .is_terminal = terminal_ && IsSameFile(fd, STDOUT_FILENO)};
  const auto twin = std::ranges::find_if(streams_, [&stream](const Stream& other) {
    return !stream.is_input && !other.is_input && IsSameFile(stream.number, other.number);
  });
  if (stream.is_terminal || IsUsableNullDevice(fd)) {
    ASSIGN_OR_RETURN(stream.given, Open("/dev/null", O_RDWR));
    streams_.push_back(std::move(stream));
    return absl::OkStatus();
  }

  if (IsAnonymousPipe(fd) && !remote) {
    stream.given = Duplicate(fd);
  } else if (twin != streams_.end()) {
    // One pipe for both keeps their order.
    stream.given = Duplicate(twin->given.get());
  } else {
    std::array<int, 2> ends{};
    RETURN_IF_ERROR(Check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe"));
    stream.given = Fd(ends[stream.is_input ? 0 : 1]);
    stream.relayed = Fd(ends[stream.is_input ? 1 : 0]);
    if (stream.is_input) fcntl(ends[1], F_SETFL, O_NONBLOCK);
  }
  // So that another user than the pipe's maker can open /dev/stdin or /dev/fd/N.
  const mode_t mode =
      (StatusOf(stream.given.get()).st_mode & 0777) | (stream.is_input ? 0444 : 0222);
  streams_.push_back(std::move(stream));
  // Only a client of `picket exec` is not root, and its supervisor does this.
  if (geteuid() != 0) return absl::OkStatus();
  return Check(fchmod(streams_.back().given.get(), mode), "cannot share a pipe");
}

uint64_t Stdio::relay_pipe() const {
  const Stream& input = streams_.at(STDIN_FILENO);
  return input.relayed.valid() ? StatusOf(input.given.get()).st_ino : 0;
}

void Stdio::Describe(InitSpec& spec) const {
  for (size_t i = 0; i < streams_.size(); ++i) {
    spec.fd_numbers.at(i) = streams_[i].number;
    if (streams_[i].is_terminal) spec.terminal_fds |= 1U << i;
  }
  if (terminal_) terminal_->Describe(spec);
}

std::vector<int> Stdio::WorkloadFds() const {
  std::vector<int> fds = {terminal_ ? terminal_->socket() : -1};
  for (const Stream& stream : streams_) fds.push_back(stream.given.get());
  return fds;
}

absl::Status Stdio::Start() {
  for (Stream& stream : streams_) {
    // A relayed input stays open here, so that what the workload leaves unread can be counted.
    if (!stream.is_input || !stream.relayed.valid()) stream.given.Close();
    if (!stream.relayed.valid()) continue;
    if (stream.is_input) {
      relays_.emplace_back(Duplicate(stream.number), std::move(stream.relayed), stop_.get());
    } else {
      relays_.emplace_back(std::move(stream.relayed), Duplicate(stream.number));
    }
  }
  return terminal_ ? terminal_->Start() : absl::OkStatus();
}

absl::Status Stdio::Finish(absl::Time deadline, bool interrupted) {
  eventfd_write(stop_.get(), 1);
  absl::Status status;
  for (Relay& relay : relays_) status.Update(relay.Finish(deadline));
  relays_.clear();
  if (terminal_) status.Update(terminal_->Finish(deadline, interrupted));
  terminal_.reset();
  for (const Stream& stream : std::exchange(streams_, {})) {
    // A script that reads its own lines from this file goes on where the workload stopped.
    if (int unread = 0; stream.is_input && ioctl(stream.given.get(), FIONREAD, &unread) == 0)
      lseek(stream.number, -unread, SEEK_CUR);
  }
  return status;
}

}  // namespace picket
