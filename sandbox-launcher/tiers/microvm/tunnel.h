// A guest has no network device. The sensor steers connections to the upper half of 127.0.0.0/8,
// and those packets cross the channel to a namespace of the host's that has only the gateway.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_TUNNEL_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_TUNNEL_H_

#include "base/fd.h"
#include "gateway/host/namespace.h"

namespace picket {

enum class TunnelEnd { kGuest, kHost };

// Gives this end its half of loopback, and returns a device that does not block for the other half.
absl::StatusOr<Fd> OpenTunnel(const NetworkNamespace& space, TunnelEnd end);

// Empty when there is none. Valid until the next call.
absl::string_view ReadPacket(const Fd& tunnel);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_TUNNEL_H_
