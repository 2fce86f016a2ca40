// What a supervisor and its sandbox's init say to each other, over a SEQPACKET socket.
#ifndef PICKET_SANDBOX_LAUNCHER_INIT_PROTOCOL_H_
#define PICKET_SANDBOX_LAUNCHER_INIT_PROTOCOL_H_

#include <sys/ioctl.h>
#include <termios.h>

#include <cstdint>

#include "control/jail.h"

namespace picket {

inline constexpr int kInitControlFd = 3;
inline constexpr const char* kInitPath = "/.picket-init";

struct InitMessage {
  enum Type : int32_t {
    kReady,       // init: the sandbox is built
    kStart,       // supervisor: with the descriptors of StartFd
    kTerminal,    // init: with the terminal's master
    kSignal,      // supervisor: send signal `value` to the workload
    kKill,        // supervisor: kill process `value`
    kResize,      // supervisor: `value` has the rows above the columns
    kExited,      // init: `value` is the wait status
    kCannotExec,  // init: `value` is errno, here and below
    kCannotEnter,
    kCannotPrepare,
  };

  Type type = kReady;
  int32_t value = 0;
};

// The last means something only where the spec says so.
enum StartFd { kSpecFd, kStdinFd, kStdoutFd, kStderrFd, kExtraFd, kStartFds };

// Followed by the seccomp program, then the working folder, the arguments and the environment as
// zero-terminated strings.
struct alignas(8) InitSpec {
  uint32_t filter_length = 0;
  uint32_t argument_count = 0;
  uint32_t variable_count = 0;
  uint32_t terminal_fds = 0;    // bit n: descriptor n is a new terminal, not the one passed
  uint64_t largest_file = 0;    // 0: no limit
  uint64_t most_processes = 0;  // the same
  // No descriptor can leave the sandbox, so init copies between the terminal and kExtraFd.
  bool relays_terminal = false;
  bool enters_jail = false;
  bool joins_users = false;  // the workload is root in the user namespace of kExtraFd
  // The workload's, where init is root.
  uid_t uid = 0;
  gid_t gid = 0;
  winsize size{};
  termios settings{};
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_INIT_PROTOCOL_H_
