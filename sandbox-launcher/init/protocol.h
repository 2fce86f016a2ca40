// What a supervisor and its sandbox's init say to each other, over a SEQPACKET socket.
#ifndef PICKET_SANDBOX_LAUNCHER_INIT_PROTOCOL_H_
#define PICKET_SANDBOX_LAUNCHER_INIT_PROTOCOL_H_

#include <sys/ioctl.h>
#include <termios.h>

#include <cstdint>

namespace picket {

inline constexpr int kInitControlFd = 3;
inline constexpr const char* kInitPath = "/.picket-init";

struct InitMessage {
  enum Type : int32_t {
    kReady,       // init: the sandbox is built
    kStart,       // supervisor: with the spec, stdin, stdout and stderr
    kTerminal,    // init: with the terminal's master
    kSignal,      // supervisor: send signal `value` to the workload
    kExited,      // init: `value` is the wait status
    kCannotExec,  // init: `value` is errno, here and below
    kCannotEnter,
    kCannotPrepare,
  };

  Type type = kReady;
  int32_t value = 0;
};

// Followed by the seccomp program, then the working folder, the arguments and the environment as
// zero-terminated strings.
struct alignas(8) InitSpec {
  uint32_t filter_length = 0;
  uint32_t argument_count = 0;
  uint32_t variable_count = 0;
  uint32_t terminal_fds = 0;  // bit n: descriptor n is a new terminal, not the one passed
  uint64_t largest_file = 0;  // 0: no limit
  winsize size{};
  termios settings{};
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_INIT_PROTOCOL_H_
