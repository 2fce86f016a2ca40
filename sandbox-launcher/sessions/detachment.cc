#include "sandbox-launcher/sessions/detachment.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>
#include <utility>

#include "base/channel.h"
#include "base/child.h"
#include "base/files.h"
#include "sandbox-launcher/inherited.h"

namespace picket {

absl::StatusOr<int> Detachment::Run(bool with_terminal,
                                    const std::function<int(Detachment&)>& body) {
  ASSIGN_OR_RETURN(auto ends, SocketPair(SOCK_STREAM));
  const pid_t child = fork();
  RETURN_IF_ERROR(Check(child, "cannot detach"));
  if (child == 0) {
    ends.first.Close();
    Detachment detachment(std::move(ends.second));
    RETURN_IF_ERROR(detachment.Leave(with_terminal));
    const int status = body(detachment);
    detachment.Finish();
    _exit(status);
  }
  ends.second.Close();
  ASSIGN_OR_RETURN(const std::string sandbox, ReadAll(ends.first.get(), "the sandbox's ID", 1024));
  if (sandbox.empty()) return WaitFor(child);
  RETURN_IF_ERROR(WriteAll(STDOUT_FILENO, sandbox + "\n"));
  return 0;
}

absl::Status Detachment::Leave(bool with_terminal) {
  winsize size{24, 80};
  for (const int fd : {STDIN_FILENO, STDERR_FILENO, STDOUT_FILENO}) {
    if (winsize found{}; ioctl(fd, TIOCGWINSZ, &found) == 0 && found.ws_col > 0) size = found;
  }
  RETURN_IF_ERROR(Check(setsid(), "cannot detach"));
  // Whoever reads the other end of a pipe among these waits until it is closed.
  for (const int fd : InheritableFds(getpid())) close(fd);
  ASSIGN_OR_RETURN(Fd own, Open(with_terminal ? "/dev/ptmx" : "/dev/null", O_RDWR | O_NOCTTY));
  if (with_terminal) {
    master_ = std::move(own);
    termios settings{};
    if (unlockpt(master_.get()) != 0 || ioctl(master_.get(), TIOCSWINSZ, &size) != 0 ||
        tcgetattr(master_.get(), &settings) != 0)
      return ErrnoError("cannot make a terminal");
    settings.c_iflag |= IUTF8;
    tcsetattr(master_.get(), TCSANOW, &settings);
    ASSIGN_OR_RETURN(own, Own(ioctl(master_.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC),
                              "cannot open a terminal"));
  }
  return Check(dup2(own.get(), STDIN_FILENO) | dup2(own.get(), STDOUT_FILENO), "cannot detach");
}

absl::Status Detachment::Keep(const std::shared_ptr<OutputLog>& log) {
  ASSIGN_OR_RETURN(const int file, log->Open());
  if (!master_.valid()) return Check(dup2(file, STDOUT_FILENO), "cannot keep the output");
  std::promise<void> done;
  copied_ = done.get_future();
  // A thread, since output still comes when the supervisor's loop has ended.
  std::thread([log, master = master_.get(), done = std::move(done)]() mutable {
    std::array<char, 16 << 10> buffer;
    for (pollfd source{master, POLLIN, 0}; TEMP_FAILURE_RETRY(poll(&source, 1, -1)) > 0;) {
      const ssize_t size = read(master, buffer.data(), buffer.size());
      if (size > 0) log->Append({buffer.data(), static_cast<size_t>(size)});
      if (size == 0 || (size < 0 && errno != EAGAIN)) break;
    }
    done.set_value();
  }).detach();
  return absl::OkStatus();
}

absl::Status Detachment::Announce(const std::string& sandbox) {
  RETURN_IF_ERROR(Check(dup2(STDOUT_FILENO, STDERR_FILENO), "cannot detach"));
  const absl::Status told = WriteAll(announcement_.get(), sandbox);
  announcement_.Close();
  return told.ok() ? told : Error("the picket that started this one died");
}

// The thread ends once nothing else has the terminal open.
void Detachment::Finish() {
  std::fflush(stdout);
  if (!copied_.valid()) return;
  close_range(STDIN_FILENO, STDERR_FILENO, 0);
  copied_.wait_for(std::chrono::seconds(2));
}

}  // namespace picket
