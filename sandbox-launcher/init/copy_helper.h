// The sandbox's side of `picket cp`. It runs as a command of the workload's, so that every file is
// judged and recorded, and no link can lead it out of the sandbox. Each returns the exit status.
#ifndef PICKET_SANDBOX_LAUNCHER_INIT_COPY_HELPER_H_
#define PICKET_SANDBOX_LAUNCHER_INIT_COPY_HELPER_H_

#include <cstdio>
#include <string>

#include "sandbox-launcher/init/tree_stream.h"

namespace picket {

inline constexpr const char* kCopyOutJob = "copy-out";
inline constexpr const char* kCopyInJob = "copy-in";

// Writes the file or folder to stdout.
inline int RunCopyOut(const std::string& path) {
  TreeSender sender(stdout);
  sender.Send(AT_FDCWD, path, true);
  return sender.Report();
}

// Reads one from stdin.
inline int RunCopyIn(const std::string& path) {
  TreeReceiver receiver(stdin, TreeReceiver::Side::kSandbox);
  receiver.Receive(AT_FDCWD, path);
  return receiver.Report();
}

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_INIT_COPY_HELPER_H_
