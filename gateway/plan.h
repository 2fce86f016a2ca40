// The settings and rules that a supervisor gives its gateway.
#ifndef PICKET_GATEWAY_PLAN_H_
#define PICKET_GATEWAY_PLAN_H_

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json_fields.h"
#include "base/status.h"
#include "bpf/abi.h"
#include "gateway/model/model_settings.h"
#include "gateway/tcp/proxy.h"
#include "policy/model.h"

namespace picket {

struct Secret {
  std::string name;
  std::string placeholder;  // the same length for every secret
  std::string value;
  std::vector<std::string> hosts;
};

// Lets allowed names resolve to these addresses, even if they are internal.
struct AddressGrant {
  std::string cidr;
  std::vector<std::string> ports;  // empty: any that the name is allowed
};

// The gateway's compiled rules, which `picket allow` can replace while it runs.
struct GatewayRules {
  uint64_t generation = 0;
  std::string tables;                  // compiled from RulesInForce
  std::string inspection;              // compiled from InspectionRules
  std::string unlisted;                // compiled from UnlistedRules; empty unless the policy asks
  std::vector<std::string> citations;  // how a denial names each rule in force
  std::vector<AddressGrant> grants;
  bool heeds_marks = false;                // a mark could close a connection
  std::map<uint32_t, std::string> inputs;  // the expression of each InputTest of `tables`
};

// Whose traffic the gateway's is to the host's firewall and routes.
struct SocketOwner {
  uid_t uid = 0;  // 0: the gateway's own
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string cgroup;  // a folder of cgroup v2; empty: the gateway stays in its supervisor's
};

struct GatewayPlan {
  uint32_t slot = 0;
  std::vector<Secret> secrets;
  std::string authority;  // PEM: its key and its certificate
  std::string trusted;    // PEM: the authorities that real hosts are verified against
  ProxySettings proxy;
  std::string resolver;  // IP:PORT, or empty for the host's
  std::map<std::string, std::vector<std::string>> added_hosts;
  int64_t upload_limit = -1;
  std::set<std::string> peers;      // hosts that are other sandboxes
  std::vector<std::string> search;  // the domains that a pod's resolver tries a name under
  std::string hostname;             // the sandbox's own, in lower case
  SocketOwner owner;
  ModelSettings models;

  // Whether the name may resolve to an internal address: it was given by --add-host, or is a
  // service of the cluster.
  bool MayBeInternal(const std::string& name) const;
  // Whether a client that looked up `typed` could have been given `host`, through a search domain.
  bool CanResolveTo(const std::string& typed, const std::string& host) const;
};

absl::StatusOr<GatewayRules> CompileForGateway(const Policy& policy, uint64_t generation);

// These convert to and from the fields of control messages. UnpackRules and UnpackPlan throw if the
// bytes are malformed, and UnpackTicket returns nothing.
Bytes PackRules(const GatewayRules& rules);
Bytes PackPlan(const GatewayPlan& plan);
std::optional<Bytes> PackTicket(const std::optional<pk_ticket>& ticket);
GatewayRules UnpackRules(const Bytes& packed);
GatewayPlan UnpackPlan(const Bytes& packed);
std::optional<pk_ticket> UnpackTicket(const std::optional<Bytes>& packed);

}  // namespace picket

#endif  // PICKET_GATEWAY_PLAN_H_
