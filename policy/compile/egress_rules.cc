#include "policy/compile/egress_rules.h"

#include <map>

#include "absl/strings/str_cat.h"

namespace picket {

namespace {

using Texts = std::vector<std::string>;

void Require(Clause& clause, Field field, const Texts& texts, const Location& where = {}) {
  if (texts.empty()) return;
  AnyOf values;
  for (const std::string& text : texts) values.push_back({text, where});
  clause.conditions.push_back({field, {std::move(values)}});
}

Texts PortsOf(const EgressEntry& entry) {
  return entry.ports.empty() ? Texts{"80", "443"} : entry.ports;
}

// Entries with the same ports share a clause, whose hosts are then found by one look-up.
template <typename Filter>
std::vector<Clause> Destinations(const Policy& policy, Field field, Filter wanted) {
  std::map<Texts, AnyOf> by_ports;
  for (const EgressEntry& entry : policy.egress) {
    const std::string& text = field == Field::kHost ? entry.host : entry.cidr;
    if (!text.empty() && wanted(entry)) by_ports[PortsOf(entry)].push_back({text, entry.where});
  }
  std::vector<Clause> clauses;
  for (auto& [ports, values] : by_ports)
    Require(clauses.emplace_back(Clause{{{field, {std::move(values)}}}}), Field::kPort, ports);
  return clauses;
}

bool Any(const EgressEntry& /*entry*/) { return true; }
bool Unrestricted(const EgressEntry& entry) { return !entry.restricts_http(); }

Rule EgressRule(pk_kind kind, const std::string& reason) {
  return {.id = kEgressRule, .built_in = true, .kind = kind, .action = PK_DENY, .reason = reason};
}

Rule ConnectRule(const Policy& policy) {
  Rule rule = EgressRule(PK_CONNECT, "not in egress");
  Require(rule.match, Field::kOutside, {"true"});
  rule.except = Destinations(policy, Field::kHost, Any);
  for (Clause& clause : Destinations(policy, Field::kCidr, Any))
    rule.except.push_back(std::move(clause));
  std::vector<uint16_t> published;
  std::ranges::transform(policy.network.published, std::back_inserter(published),
                         &PublishedPort::sandbox);
  for (const std::vector<uint16_t>& ports : {policy.host_ports, published}) {
    for (const uint16_t port : ports) {
      Require(rule.except.emplace_back(), Field::kHost, {"localhost"});
      Require(rule.except.back(), Field::kPort, {absl::StrCat(port)});
    }
  }
  Require(rule.except.emplace_back(), Field::kHost, {absl::StrCat("*", kPeerDomain)});
  for (Clause& clause : rule.except) Require(clause, Field::kProtocol, {"tcp"});
  return rule;
}

Rule DnsRule(const Policy& policy) {
  Rule rule = EgressRule(PK_DNS, "not in egress");
  AnyOf hosts;
  for (const EgressEntry& entry : policy.egress) {
    if (!entry.host.empty()) hosts.push_back({entry.host, entry.where});
  }
  if (!hosts.empty()) rule.except.push_back({{{Field::kHost, {hosts}}}});
  return rule;
}

Rule HttpRule(const Policy& policy) {
  Rule rule = EgressRule(PK_HTTP, "not among the methods and paths of its entry in egress");
  rule.except = Destinations(policy, Field::kHost, Unrestricted);
  Texts restricted = {"-"};  // no one's name, since a condition needs a value
  for (const EgressEntry& entry : policy.egress) {
    if (!entry.restricts_http()) continue;
    restricted.push_back(entry.host);
    Clause& clause = rule.except.emplace_back();
    Require(clause, Field::kHost, {entry.host}, entry.where);
    Require(clause, Field::kPort, PortsOf(entry));
    Require(clause, Field::kMethod, entry.methods, entry.where);
    Require(clause, Field::kPath, entry.paths, entry.where);
  }
  Require(rule.match, Field::kHost, restricted);
  return rule;
}

// Returns a rule that never matches, to keep this one's index.
Rule NeverMatching(const Rule& rule) {
  return {.id = rule.id,
          .built_in = true,
          .never_matched = true,
          .action = rule.action,
          .mode = rule.mode};
}

// Reduces the clause to its conditions on the destination. Returns whether it had no others.
bool KeepDestination(Clause& clause) {
  return std::erase_if(clause.conditions, [](const Condition& condition) {
           return condition.field != Field::kHost && condition.field != Field::kPort;
         }) == 0;
}

}  // namespace

std::vector<Rule> RulesInForce(const Policy& policy) {
  std::vector<Rule> rules = policy.rules;
  for (Rule& rule : rules) {
    if (rule.of_runtime) rule = NeverMatching(rule);
  }
  rules.insert(rules.end(), {ConnectRule(policy), DnsRule(policy), HttpRule(policy)});
  if (policy.asks) {
    Require(rules[policy.rules.size()].match, Field::kProtocol, {"udp", "icmp"});
    rules[policy.rules.size() + 1] = NeverMatching(rules[policy.rules.size() + 1]);
  }
  if (policy.has_open_egress()) {
    for (size_t i = policy.rules.size(); i < rules.size(); ++i) rules[i] = NeverMatching(rules[i]);
  }
  for (const std::vector<EgressEntry>& entries : policy.other_egress)
    rules.insert(rules.end(), {ConnectRule({.egress = entries}), DnsRule({.egress = entries})});
  if (policy.node_egress) {
    const Policy node{.egress = *policy.node_egress};
    for (Rule rule : {ConnectRule(node), DnsRule(node), HttpRule(node)}) {
      rule.id = kNodeEgressRule;
      rule.reason = kBeyondNodeEgress;
      rules.push_back(std::move(rule));
    }
  }
  constexpr Names<kGatewayChecks> kIds = {"ask",          "internal-address", "name-mismatch",
                                          "bad-request",  "unverified-host",  "stand-in",
                                          "stand-in-data"};
  for (size_t check = policy.asks ? 0 : 1; check < kGatewayChecks; ++check) {
    rules.push_back({.id = absl::StrCat("picket:", kIds[check]),
                     .built_in = true,
                     .never_matched = true,
                     .action = ActionOf(static_cast<GatewayCheck>(check))});
  }
  return rules;
}

std::vector<Rule> UnlistedRules(const Policy& policy) {
  return {ConnectRule(policy), DnsRule(policy)};
}

std::vector<Rule> RuntimeRules(const Policy& policy) {
  std::vector<Rule> rules = RulesInForce(policy);
  for (size_t i = 0; i < rules.size(); ++i)
    rules[i] = i < policy.rules.size() && policy.rules[i].of_runtime ? policy.rules[i]
                                                                     : NeverMatching(rules[i]);
  // A runtime does not report where a datagram was sent.
  Rule& datagrams = rules[policy.rules.size()] = ConnectRule({});
  Require(datagrams.match, Field::kProtocol, {"udp", "icmp"});
  return rules;
}

std::vector<Rule> InspectionRules(const Policy& policy) {
  std::vector<Rule> rules;
  if (policy.node_egress) rules = InspectionRules({.egress = *policy.node_egress});
  const std::vector<Clause> open = Destinations(policy, Field::kHost, Unrestricted);
  for (Clause& restricted :
       Destinations(policy, Field::kHost, std::mem_fn(&EgressEntry::restricts_http)))
    rules.push_back(
        {.kind = PK_HTTP, .match = std::move(restricted), .except = open, .action = PK_DENY});
  for (const Rule& rule : policy.rules) {
    if (rule.kind != PK_HTTP) continue;
    Rule& reach =
        rules.emplace_back(Rule{.where = rule.where, .kind = PK_HTTP, .match = rule.match});
    KeepDestination(reach.match);
    for (Clause except : rule.except) {
      if (KeepDestination(except)) reach.except.push_back(std::move(except));
    }
  }
  return rules;
}

std::string Cite(const Rule& rule) {
  return absl::StrCat("(rule ", rule.id, ")", rule.reason.empty() ? "" : ": ", rule.reason);
}

}  // namespace picket
