// Holds what the gateway dials for itself to the node's policy, as a workload's connections are.
#ifndef PICKET_SANDBOX_LAUNCHER_NETWORK_NODE_REACH_H_
#define PICKET_SANDBOX_LAUNCHER_NETWORK_NODE_REACH_H_

#include "base/status.h"
#include "gateway/plan.h"
#include "policy/model.h"

namespace picket {

// These are for a served caller. Whoever comes through sudo could change the node's policy anyway.

// Fails if the node's policy would deny a connection to the resolver, or to an added host's address
// on a port that it allows for the name.
absl::Status CheckNamesWithinNode(const Policy& policy, const GatewayPlan& plan);
// The same for the caller's proxies.
absl::Status CheckProxiesWithinNode(const Policy& policy, const ProxySettings& proxies);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_NETWORK_NODE_REACH_H_
