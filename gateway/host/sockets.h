// Sockets that the supervisor makes for the gateway, which has no privilege to make them itself.
#ifndef PICKET_GATEWAY_HOST_SOCKETS_H_
#define PICKET_GATEWAY_HOST_SOCKETS_H_

#include <sys/types.h>

#include <vector>

#include "base/fd.h"
#include "base/status.h"
#include "gateway/host/namespace.h"

namespace picket {

// A pod has interfaces that lead outside. A guest's packets come by one of their own.
constexpr int kOnlyLoopback = 1;
constexpr int kAnyInterface = 0;

// Those of GatewayFd from kDnsFd on, in its order.
absl::StatusOr<std::vector<Fd>> MakeGatewaySockets(const NetworkNamespace& space, int interface,
                                                   uint16_t port);
// Unconnected TCP sockets: for IPv4, then for IPv6 where the kernel has it.
absl::StatusOr<std::vector<Fd>> MakeClientSockets(const NetworkNamespace& space);

// On the host's 127.0.0.1. It does not block.
absl::StatusOr<Fd> ListenOnLoopback(uint16_t port);

}  // namespace picket

#endif  // PICKET_GATEWAY_HOST_SOCKETS_H_
