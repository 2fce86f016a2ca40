// Drops every privilege that the gateway does not need, since it reads hostile bytes.
#ifndef PICKET_GATEWAY_CONFINE_H_
#define PICKET_GATEWAY_CONFINE_H_

#include <sys/types.h>

#include "base/status.h"
#include "gateway/plan.h"

namespace picket {

// The gateway's user ID and group ID. No distribution assigns this number.
inline constexpr uid_t kGatewayId = 60998;

// Drops root and installs seccomp. Afterwards this process can use IP sockets and read
// world-readable files. It cannot write a file, start or signal a process, or reach a Unix socket.
// Its sockets are the `owner`'s, if there is one, and it can then read only the system's files.
absl::Status Confine(bool dies_with_parent, const SocketOwner& owner);

// Fails where a gateway could not have an owner.
absl::Status CheckLandlock();

}  // namespace picket

#endif  // PICKET_GATEWAY_CONFINE_H_
