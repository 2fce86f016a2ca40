// Copies between a terminal's master and a socket, where the master cannot leave the sandbox.
#ifndef PICKET_SANDBOX_LAUNCHER_INIT_TERMINAL_RELAY_H_
#define PICKET_SANDBOX_LAUNCHER_INIT_TERMINAL_RELAY_H_

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace picket {

// One direction. Neither may hold the other up, so both descriptors must be non-blocking.
class TerminalFlow {
 public:
  TerminalFlow(int from, int to) : from_(from), to_(to) {}

  pollfd Wanted() const {
    return start_ < end_ ? pollfd{to_, POLLOUT, 0} : pollfd{from_, POLLIN, 0};
  }

  // Returns whether there may be more.
  bool Step() {
    if (start_ == end_) {
      const ssize_t count = read(from_, buffer_.data(), buffer_.size());
      if (count == 0 || (count < 0 && errno != EAGAIN)) from_ = -1;
      if (count <= 0) return false;
      start_ = 0;
      end_ = count;
    }
    const ssize_t count = write(to_, buffer_.data() + start_, end_ - start_);
    if (count < 0 && errno != EAGAIN) start_ = end_;
    if (count > 0) start_ += count;
    return true;
  }

  // Bounded, since a process in the background may write on.
  void Flush() {
    for (int steps = 0; steps < 256 && Step(); ++steps) {
      if (pollfd wanted = Wanted(); start_ < end_) poll(&wanted, 1, -1);
    }
  }

  // Passes on what can be without waiting. Returns whether some still waits for its reader.
  bool Drain() {
    for (int steps = 0; steps < 256 && Step(); ++steps) {
      if (start_ < end_) return true;
    }
    return false;
  }

 private:
  int from_;
  int to_;
  std::array<char, 16 << 10> buffer_{};
  ssize_t start_ = 0;
  ssize_t end_ = 0;
};

// Both directions. It owns the two descriptors.
struct TerminalRelay {
  TerminalRelay(int terminal, int outside) : master(terminal), socket(outside) {
    for (const int fd : {master, socket}) fcntl(fd, F_SETFL, O_NONBLOCK);
  }
  TerminalRelay(const TerminalRelay&) = delete;
  ~TerminalRelay() {
    close(master);
    close(socket);
  }

  const int master;
  const int socket;
  TerminalFlow keys{socket, master};
  TerminalFlow screen{master, socket};
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_INIT_TERMINAL_RELAY_H_
