#include "policy/compile/model_hosts.h"

#include <algorithm>

#include "policy/address.h"

namespace picket {

std::vector<WatchedHost> WatchedHosts(const Policy& policy) {
  if (policy.model_detail == ModelDetail::kNone && !policy.limits.tokens &&
      std::ranges::count(policy.rules, PK_TOOL, &Rule::kind) == 0)
    return {};
  std::vector<WatchedHost> watched;
  // Leaving out `model: true` must not lift a node's rules.
  watched.reserve(kKnownModelHosts.size());
  for (const char* host : kKnownModelHosts) watched.push_back({host, {"80", "443"}});
  for (const std::vector<EgressEntry>& entries :
       {policy.egress, policy.node_egress.value_or(std::vector<EgressEntry>())}) {
    for (const EgressEntry& entry : entries) {
      if (!entry.model && !entry.mcp) continue;
      watched.push_back({entry.host,
                         entry.ports.empty() ? std::vector<std::string>{"80", "443"} : entry.ports,
                         entry.model ? HostRole::kModel : HostRole::kMcp});
    }
  }
  for (const Rule& rule : policy.rules) {
    const Condition* named = rule.kind == PK_TOOL ? rule.match.Find(Field::kHost) : nullptr;
    for (const Value& host : named != nullptr ? named->all.at(0) : AnyOf())
      watched.push_back({CanonicalHost(host.text), {}, HostRole::kMcp});
  }
  return watched;
}

HostRole RoleOf(const std::vector<WatchedHost>& watched, const std::string& host, uint16_t port) {
  const auto has_port = [port](const std::string& text) {
    const PortRange range = PortRange::Parse(text).value_or(PortRange());
    return range.first <= port && port <= range.last;
  };
  HostRole role = HostRole::kOther;
  for (const WatchedHost& each : watched) {
    if (HostMatches(each.host, host) &&
        (each.ports.empty() || std::ranges::any_of(each.ports, has_port)))
      role = std::max(role, each.role);
  }
  return role;
}

void WarnOfUnwatchedModels(const Policy& policy, std::vector<std::string>& warnings) {
  const auto reaches = [&policy](bool counts_mcp) {
    return std::ranges::any_of(policy.egress, [counts_mcp](const EgressEntry& entry) {
      return entry.model || (counts_mcp && entry.mcp) ||
             std::ranges::any_of(kKnownModelHosts, [&entry](const char* host) {
               return HostMatches(entry.host, host);
             });
    });
  };
  const auto is_own_tool_rule = [](const Rule& rule) {
    return rule.kind == PK_TOOL && !rule.of_node && rule.match.Find(Field::kHost) == nullptr;
  };
  if (policy.egress.empty()) return;
  if (std::ranges::any_of(policy.rules, is_own_tool_rule) && !reaches(true))
    warnings.emplace_back(
        "no entry of egress has model: true or mcp: true, so tool rules see no call over TLS");
  if (policy.limits.tokens && !reaches(false))
    warnings.emplace_back("no entry of egress has model: true, so no token is counted");
}

}  // namespace picket
