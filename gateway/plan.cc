#include "gateway/plan.h"

#include <algorithm>
#include <cstring>

#include "policy/compile/compile.h"
#include "policy/compile/egress_rules.h"

namespace picket {

// The placeholder keeps its released key.
static void to_json(nlohmann::json& json, const Secret& secret) {
  json = {{"name", secret.name},
          {"stand_in", secret.placeholder},
          {"value", secret.value},
          {"hosts", secret.hosts}};
}
static void from_json(const nlohmann::json& json, Secret& secret) {
  secret = {json.at("name"), json.at("stand_in"), json.at("value"), json.at("hosts")};
}
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AddressGrant, cidr, ports)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SocketOwner, uid, gid, groups, cgroup)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Proxy, host, port, authorization)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProxySettings, https, http, exceptions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GatewayRules, generation, tables, inspection, unlisted,
                                   citations, grants, heeds_marks, inputs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WatchedHost, host, ports, role)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelSettings, hosts, detail, token_limit, holds_calls,
                                   judges_calls, refuses_unread)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GatewayPlan, slot, secrets, authority, trusted, proxy, resolver,
                                   added_hosts, upload_limit, peers, search, hostname, owner,
                                   models)

bool GatewayPlan::CanResolveTo(const std::string& typed, const std::string& host) const {
  // A name with a dot may expand only to a service of the cluster, since a host outside could serve
  // it as another site.
  return typed == host ||
         (typed.find('.') == std::string::npos && host.starts_with(typed + ".") &&
          search.empty()) ||
         (MayBeInternal(host) && std::ranges::any_of(search, [&](const std::string& domain) {
            return host == absl::StrCat(typed, ".", domain);
          }));
}

bool GatewayPlan::MayBeInternal(const std::string& name) const {
  return added_hosts.contains(name) ||
         std::ranges::any_of(search, [&name](const std::string& domain) {
           return domain.starts_with("svc.") && name.ends_with("." + domain);
         });
}

std::optional<Bytes> PackTicket(const std::optional<pk_ticket>& ticket) {
  if (!ticket) return std::nullopt;
  const auto* bytes = reinterpret_cast<const uint8_t*>(&*ticket);
  return Bytes(bytes, bytes + sizeof(pk_ticket));
}

std::optional<pk_ticket> UnpackTicket(const std::optional<Bytes>& packed) {
  if (!packed || packed->size() != sizeof(pk_ticket)) return std::nullopt;
  pk_ticket ticket{};
  std::memcpy(&ticket, packed->data(), sizeof(ticket));
  return ticket;
}

absl::StatusOr<GatewayRules> CompileForGateway(const Policy& policy, uint64_t generation) {
  const std::vector<Rule> in_force = RulesInForce(policy);
  ASSIGN_OR_RETURN(const Tables tables, Compile(in_force));
  ASSIGN_OR_RETURN(const Tables inspection, Compile(InspectionRules(policy)));
  GatewayRules rules{.generation = generation,
                     .tables = {tables.bytes.begin(), tables.bytes.end()},
                     .inspection = {inspection.bytes.begin(), inspection.bytes.end()},
                     .heeds_marks = !tables.marks.empty()};
  for (const InputTest& test : tables.inputs) rules.inputs[test.number()] = test.expression();
  if (policy.asks) {
    ASSIGN_OR_RETURN(const Tables unlisted, Compile(UnlistedRules(policy)));
    rules.unlisted = {unlisted.bytes.begin(), unlisted.bytes.end()};
  }
  for (const Rule& rule : in_force) rules.citations.push_back(Cite(rule));
  for (const EgressEntry& entry : policy.egress) {
    const auto has_it = [&entry](const std::vector<EgressEntry>& others) {
      return std::ranges::any_of(others, [&entry](const EgressEntry& other) {
        return other.cidr == entry.cidr && other.ports == entry.ports;
      });
    };
    if (!entry.cidr.empty() && std::ranges::all_of(policy.other_egress, has_it))
      rules.grants.push_back({entry.cidr, entry.ports});
  }
  if (policy.has_open_egress()) rules.grants = {{"0.0.0.0/0"}, {"::/0"}};
  return rules;
}

// The NLOHMANN macros serve only nlohmann::json, which is not the same type as Json.
Bytes PackRules(const GatewayRules& rules) { return nlohmann::json::to_cbor(rules); }
Bytes PackPlan(const GatewayPlan& plan) { return nlohmann::json::to_cbor(plan); }
GatewayRules UnpackRules(const Bytes& packed) {
  return nlohmann::json::from_cbor(packed).get<GatewayRules>();
}
GatewayPlan UnpackPlan(const Bytes& packed) {
  return nlohmann::json::from_cbor(packed).get<GatewayPlan>();
}

}  // namespace picket
