// Configures gVisor's trace stream, and parses its messages, which are untrusted.
#ifndef PICKET_CONTROL_GVISOR_TRACE_H_
#define PICKET_CONTROL_GVISOR_TRACE_H_

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/status.h"

namespace picket {

// The stream's first message, in each direction: version 1.
inline constexpr absl::string_view kTraceHandshake = "\x08\x01";

// Returns the content of runsc's --pod-init-config file. `syscalls` are those that rules name. With
// `for_pods` a container's start is traced too, since no init of Picket's starts its programs.
Json TraceConfig(const std::string& endpoint, const std::set<int>& syscalls, bool for_pods = false);

// Whether a raw kSyscall is followed by a decoded message, unless that cannot be encoded.
bool IsDecodedOnExit(int syscall);
bool IsFork(int syscall);

struct TraceMessage {
  // The values are gVisor's.
  enum Type : uint16_t {
    kStart = 1,  // of a pod's container
    kClone = 2,
    kExec = 3,  // one that succeeds
    kExit = 4,
    kSyscall = 6,
    kOpen = 7,
    kConnect = 10,
    kExecCall = 11,
    kSocket = 12,
  };

  // Parses one packet of the stream. An exec's environment is skipped.
  static absl::StatusOr<TraceMessage> Parse(absl::string_view packet);

  uint16_t type = 0;
  uint32_t dropped = 0;  // so far; it wraps
  int32_t thread = 0;
  int32_t pid = 0;
  std::string cwd;
  bool returned = false;
  int64_t result = 0;  // of kClone, the new thread's process; of kExit, the wait status
  uint32_t error = 0;
  int syscall = 0;
  std::array<uint64_t, 6> arguments{};
  int32_t fd = 0;
  std::string fd_path;
  std::string path;  // of kConnect, the socket address
  std::vector<std::string> args;
  uint32_t flags = 0;  // of kSocket, its type
};

}  // namespace picket

#endif  // PICKET_CONTROL_GVISOR_TRACE_H_
