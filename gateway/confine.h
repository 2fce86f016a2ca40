// Takes from the gateway whatever it does not need, since it reads hostile bytes.
#ifndef PICKET_GATEWAY_CONFINE_H_
#define PICKET_GATEWAY_CONFINE_H_

#include <sys/types.h>

#include "base/status.h"

namespace picket {

// Its user and group. No distribution assigns this number.
inline constexpr uid_t kGatewayId = 60998;

// Afterwards this process can use IP sockets and read what anyone may. It cannot write a file,
// start or signal a process, or reach a Unix socket. It dies with its parent.
absl::Status Confine(bool dies_with_parent);

}  // namespace picket

#endif  // PICKET_GATEWAY_CONFINE_H_
