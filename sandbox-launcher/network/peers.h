// Connections from one sandbox to another. Each passes through both gateways, so the rules of both
// apply.
#ifndef PICKET_SANDBOX_LAUNCHER_NETWORK_PEERS_H_
#define PICKET_SANDBOX_LAUNCHER_NETWORK_PEERS_H_

#include <optional>
#include <string>
#include <utility>

#include "gateway/host/namespace.h"
#include "sandbox-launcher/caller.h"

namespace picket {

// Makes the two ends of a TCP connection, in a namespace that has nothing else.
absl::StatusOr<std::pair<Fd, Fd>> ConnectedPair(const NetworkNamespace& space);

struct PeerConnection {
  std::string from;
  uint16_t port = 0;
  Fd socket;
};

// Makes the socket on which a sandbox takes connections from its peers. Only root can reach it. The
// agent removes it with the sandbox's entry in the registry.
absl::StatusOr<Fd> ListenForPeers(const Caller& caller, const std::string& sandbox);
// Hands one end of a connection to another sandbox's supervisor. Fails unless that sandbox is
// running.
absl::Status SendToPeer(const Caller& caller, const std::string& sandbox,
                        const PeerConnection& call);
// Accepts a peer's connection. Returns nothing where it is from another user's sandbox.
std::optional<PeerConnection> AcceptPeerConnection(const Caller& caller, const Fd& listener);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_NETWORK_PEERS_H_
