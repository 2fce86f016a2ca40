// Sockets that the supervisor makes for the gateway, which has no privilege to make them itself.
#ifndef PICKET_GATEWAY_HOST_SOCKETS_H_
#define PICKET_GATEWAY_HOST_SOCKETS_H_

#include <sys/types.h>

#include <vector>

#include "base/fd.h"
#include "base/status.h"
#include "gateway/host/namespace.h"

namespace picket {

// The interface to which the gateway's sockets are bound. A pod has interfaces that lead outside,
// so its gateway uses only loopback. A guest's packets arrive on an interface of their own.
constexpr int kOnlyLoopback = 1;
constexpr int kAnyInterface = 0;

// Makes the sockets that GatewayFd lists from kDnsFd on, in that order.
absl::StatusOr<std::vector<Fd>> MakeGatewaySockets(const NetworkNamespace& space, int interface,
                                                   uint16_t port);
// Makes unconnected TCP sockets in the namespace: one for IPv4, then one for IPv6 where the kernel
// has it.
absl::StatusOr<std::vector<Fd>> MakeClientSockets(const NetworkNamespace& space);

// Makes a non-blocking socket that listens on the host's 127.0.0.1.
absl::StatusOr<Fd> ListenOnLoopback(uint16_t port);

}  // namespace picket

#endif  // PICKET_GATEWAY_HOST_SOCKETS_H_
