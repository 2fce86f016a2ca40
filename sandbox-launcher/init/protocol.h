// What a supervisor and its sandbox's init say to each other, over a SEQPACKET socket.
#ifndef PICKET_SANDBOX_LAUNCHER_INIT_PROTOCOL_H_
#define PICKET_SANDBOX_LAUNCHER_INIT_PROTOCOL_H_

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/types.h>
#include <termios.h>

#include <array>
#include <cstdint>

#include "control/jail.h"

namespace picket {

inline constexpr int kInitControlFd = 3;
inline constexpr const char* kInitPath = "/.picket-init";

// The number of the command that a sandbox starts and ends with. Those of `picket exec` follow. A
// main command without arguments starts no process.
inline constexpr int32_t kMainCommand = 0;

struct InitMessage {
  enum Type : int32_t {
    kReady,       // init: the sandbox is built
    kStart,       // supervisor: with the descriptors of StartFd
    kTerminal,    // init: with the terminal's master
    kSignal,      // supervisor: send signal `value` to the workload
    kKill,        // supervisor: kill process `value`
    kResize,      // supervisor: `value` is the terminal's new size
    kEnd,         // supervisor: kill every process of the command's session
    kStopped,     // init: a signal has stopped the workload's first process
    kContinued,   // init: it runs again
    kStarted,     // init: `value` is the first process, which has yet to run anything of the
                  // workload's
    kExecuted,    // init: that process has become the program
    kIdle,        // init: no other process is left
    kExited,      // init: `value` is the wait status
    kCannotExec,  // init: `value` is errno, here and below
    kCannotEnter,
    kCannotPrepare,
  };

  Type type = kReady;
  int32_t value = 0;
  int32_t left_running = 0;        // with kExited: how many other processes there still are
  int32_t command = kMainCommand;  // the one that the message is about
};

// A terminal's size as the value of kResize, and back.
inline int32_t PackWindowSize(const winsize& size) { return size.ws_row << 16 | size.ws_col; }
inline winsize UnpackWindowSize(int32_t value) {
  return {static_cast<uint16_t>(value >> 16), static_cast<uint16_t>(value)};
}

// The second means something only where the spec says so. The workload's own come after it.
enum StartFd { kSpecFd, kExtraFd, kFirstWorkloadFd };

// How many descriptors a workload can start with, the standard three included.
inline constexpr size_t kMostWorkloadFds = 32;

// What a process gets from its parent, apart from its user, descriptors and environment.
struct Inherited {
  mode_t umask = 022;
  uint64_t ignored_signals = 0;  // bit n - 1 is signal n
  std::array<rlimit, RLIM_NLIMITS> limits{};
  cpu_set_t processors{};  // empty: all

  bool Ignores(int signal) const { return (ignored_signals >> (signal - 1) & 1) != 0; }
};

// Followed by the seccomp program, then the working folder, the arguments and the environment as
// zero-terminated strings.
struct alignas(8) InitSpec {
  uint32_t filter_length = 0;
  uint32_t argument_count = 0;
  uint32_t variable_count = 0;
  std::array<int32_t, kMostWorkloadFds> fd_numbers{};  // of each descriptor that is passed
  uint32_t terminal_fds = 0;    // bit n: a new terminal takes the place of the nth of those
  uint64_t largest_file = 0;    // 0: no limit
  uint64_t most_processes = 0;  // the same
  // No descriptor can leave the sandbox, so init copies between the terminal and kExtraFd.
  bool relays_terminal = false;
  bool enters_jail = false;  // init itself does, before the main command
  bool joins_users = false;  // the workload is root in the user namespace of kExtraFd
  // The workload's, where init is root.
  uid_t uid = 0;
  gid_t gid = 0;
  Inherited inherited;
  winsize size{};
  termios settings{};
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_INIT_PROTOCOL_H_
