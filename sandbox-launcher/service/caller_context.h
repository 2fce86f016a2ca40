// Puts the service's process for a caller where a child of the caller's would be.
#ifndef PICKET_SANDBOX_LAUNCHER_SERVICE_CALLER_CONTEXT_H_
#define PICKET_SANDBOX_LAUNCHER_SERVICE_CALLER_CONTEXT_H_

#include "agent/api/service.h"
#include "sandbox-launcher/caller.h"

namespace picket {

// Identifies the caller at the other end of the socket, and takes on their network, cgroups and
// priority. Fails for a caller in a container, to whom the node's paths would show more than their
// own do. It returns in a new process, since that is the quick way into a cgroup.
absl::StatusOr<Caller> JoinCaller(int socket);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SERVICE_CALLER_CONTEXT_H_
