// How a command that needs root runs for someone who is not: through the service, or else sudo.
#ifndef PICKET_SANDBOX_LAUNCHER_SERVICE_CLIENT_H_
#define PICKET_SANDBOX_LAUNCHER_SERVICE_CLIENT_H_

#include <string>
#include <vector>

#include "base/channel.h"
#include "sandbox-launcher/caller.h"

namespace picket {

// Fails, saying why, unless the service is there and accepts this process.
absl::StatusOr<Channel> ConnectToService(const StateFolder& state);

// Runs this program again with the privileges that it needs, and returns its exit status.
absl::StatusOr<int> RunElevated(const Caller& caller, const std::vector<std::string>& arguments);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SERVICE_CLIENT_H_
