// The service's process for one connection. It runs the caller's command in a child with only the
// caller's rights, and passes signals, stops and the exit status between the two.
#ifndef PICKET_SANDBOX_LAUNCHER_SERVICE_MONITOR_H_
#define PICKET_SANDBOX_LAUNCHER_SERVICE_MONITOR_H_

#include <functional>
#include <string>
#include <vector>

#include "sandbox-launcher/caller.h"

namespace picket {

using ServedCommand =
    std::function<int(const Caller& caller, const std::vector<std::string>& arguments)>;

// Serves the connection at kServedSocketFd. `run` is called in the child, and returns its status.
[[noreturn]] void RunMonitor(const ServedCommand& run);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SERVICE_MONITOR_H_
