#include "sandbox-launcher/network/node_reach.h"

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "policy/compile/compile.h"
#include "policy/compile/egress_rules.h"
#include "policy/evaluate/evaluator.h"

namespace picket {

namespace {

// The node's rules on connections, with its egress.
class NodeRules {
 public:
  static absl::StatusOr<NodeRules> Of(const Policy& policy) {
    NodeRules node;
    for (const Rule& rule : RulesInForce(policy)) {
      if (rule.kind == PK_CONNECT && rule.blocks() && (rule.of_node || rule.id == kNodeEgressRule))
        node.rules_.push_back(rule);
    }
    ASSIGN_OR_RETURN(Tables tables, Compile(node.rules_));
    ASSIGN_OR_RETURN(node.evaluator_, Evaluator::Create(std::move(tables), {}));
    return node;
  }

  // `host` is a name or an address.
  absl::Status Check(absl::string_view setting, const std::string& host, uint16_t port,
                     uint8_t protocol = PK_TCP) const {
    const std::optional<Address> address = Address::Parse(host);
    for (const size_t hit : evaluator_
                                ->Judge({.kind = PK_CONNECT,
                                         .host = address ? "" : host,
                                         .address = address.value_or(Address()),
                                         .port = port,
                                         .protocol = protocol,
                                         .facts = PK_EXISTS | PK_OUTSIDE})
                                .rules) {
      // An egress lists only what TCP may reach.
      if (protocol == PK_TCP || rules_[hit].of_node)
        return Error(setting, ": ", JoinHostAndPort(host, port), " is denied ", Cite(rules_[hit]));
    }
    return absl::OkStatus();
  }

 private:
  std::vector<Rule> rules_;
  std::unique_ptr<Evaluator> evaluator_;
};

// Between two of these, the node's egress allows the same for every port.
std::set<uint16_t> EdgesOfPorts(const std::vector<EgressEntry>& entries) {
  std::set<uint16_t> edges = {80, 81, 443, 444};
  for (const EgressEntry& entry : entries) {
    for (const std::string& text : entry.ports) {
      const PortRange range = PortRange::Parse(text).value();
      edges.insert({range.first, static_cast<uint16_t>(range.last + 1)});
    }
  }
  return edges;
}

}  // namespace

absl::Status CheckNamesWithinNode(const Policy& policy, const GatewayPlan& plan) {
  if (plan.resolver.empty() && plan.added_hosts.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const NodeRules node, NodeRules::Of(policy));
  if (!plan.resolver.empty()) {
    const auto [host, port] = SplitHostAndPort(plan.resolver);
    ASSIGN_OR_RETURN(const uint16_t number, ParsePort(port));
    for (const uint8_t protocol : {PK_TCP, PK_UDP})
      RETURN_IF_ERROR(node.Check("--resolver", host, number, protocol));
  }
  // Rules judge each connection by its address as well, but an egress only by its name.
  if (!policy.node_egress) return absl::OkStatus();
  for (const uint16_t port : EdgesOfPorts(*policy.node_egress)) {
    for (const auto& [name, addresses] : plan.added_hosts) {
      if (!node.Check("", name, port).ok()) continue;
      for (const std::string& address : addresses)
        RETURN_IF_ERROR(node.Check("--add-host", address, port));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckProxiesWithinNode(const Policy& policy, const ProxySettings& proxies) {
  for (const Proxy* proxy : {&proxies.https, &proxies.http}) {
    if (proxy->host.empty()) continue;
    ASSIGN_OR_RETURN(const NodeRules node, NodeRules::Of(policy));
    RETURN_IF_ERROR(node.Check("your proxy", proxy->host, proxy->port));
  }
  return absl::OkStatus();
}

}  // namespace picket
