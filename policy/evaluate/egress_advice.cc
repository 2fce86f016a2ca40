#include "policy/evaluate/egress_advice.h"

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "policy/address.h"
#include "policy/compile/egress_rules.h"
#include "policy/evaluate/evaluator.h"

namespace picket {

namespace {

// The entry that has the longest ending in common with the name, if that reaches past its last dot.
const EgressEntry* Nearest(const Policy& policy, const std::string& host) {
  const EgressEntry* nearest = nullptr;
  size_t longest = host.size() - std::min(host.rfind('.'), host.size());
  for (const EgressEntry& entry : policy.egress) {
    if (HostMatches(entry.host, host)) return &entry;
    const auto shared = static_cast<size_t>(
        std::mismatch(host.rbegin(), host.rend(), entry.host.rbegin(), entry.host.rend()).first -
        host.rbegin());
    const size_t domain = entry.host.size() - (absl::StartsWith(entry.host, "*.") ? 2 : 0);
    const bool related = shared >= domain || shared == host.size() ||
                         std::count(host.end() - shared, host.end(), '.') > 1;
    if (related && shared > longest) {
      longest = shared;
      nearest = &entry;
    }
  }
  return nearest;
}

bool IsOfDestination(const Condition& condition) {
  const Field field = condition.field;
  return field == Field::kHost || field == Field::kCidr || field == Field::kPort ||
         field == Field::kProtocol || field == Field::kOutside || field == Field::kMarked;
}

// The rules that refuse a destination whoever asks for it, and whatever egress allows.
std::vector<Rule> RulesAboveEgress(const Policy& policy) {
  std::vector<Rule> rules;
  for (Rule& rule : RulesInForce(policy)) {
    if ((rule.kind != PK_CONNECT && rule.kind != PK_DNS) || !rule.blocks() || rule.rate ||
        rule.when || rule.id == kEgressRule ||
        !std::ranges::all_of(rule.match.conditions, IsOfDestination))
      continue;
    for (Clause& except : rule.except)
      std::erase_if(except.conditions, std::not_fn(IsOfDestination));
    rule.marks.clear();
    if (std::ranges::none_of(rule.except,
                             [](const Clause& each) { return each.conditions.empty(); }))
      rules.push_back(std::move(rule));
  }
  return rules;
}

// Says what would still refuse the destination if egress had it. Empty if nothing would.
std::string OtherObstacle(const Policy& policy, const DeniedDestination& denied,
                          const std::vector<std::string>& marks = {}) {
  if (policy.threat == Threat::kCritical) return "the threat critical allows none";
  const std::vector<Rule> rules = RulesAboveEgress(policy);
  if (rules.empty()) return "";
  const absl::StatusOr<Tables> tables = Compile(rules);
  const auto evaluator = tables.ok() ? Evaluator::Create(*tables, {}) : tables.status();
  if (!evaluator.ok()) return "";
  (*evaluator)->SetMarks(marks);
  const std::optional<Address> address = Address::Parse(denied.host);
  const auto connect = [&](int port) {
    return (*evaluator)
        ->Judge({.kind = PK_CONNECT,
                 .host = address ? "" : denied.host,
                 .address = address.value_or(Address()),
                 .port = static_cast<uint16_t>(port),
                 .protocol = PK_TCP,
                 .facts = PK_EXISTS | PK_OUTSIDE});
  };
  Decision decision;
  if (!address) decision = (*evaluator)->Judge({.kind = PK_DNS, .host = denied.host});
  // A look-up does not tell the port, and its hint allows the usual two.
  if (decision.enforced < PK_DENY && (denied.kind != PK_DNS || connect(80).enforced >= PK_DENY))
    decision = connect(denied.kind == PK_DNS ? 443 : denied.port);
  if (decision.enforced < PK_DENY) return "";
  const std::string& id = rules.at(decision.deciding_rule).id;
  return id == kNodeEgressRule ? kBeyondNodeEgress
                               : absl::StrCat("rule ", id, " denies it, whatever egress allows");
}

}  // namespace

std::string FindObstacle(const Policy& policy, const EgressEntry& entry,
                         const std::vector<std::string>& marks) {
  const absl::StatusOr<Cidr> range = Cidr::Parse(entry.cidr);
  if (range.ok() && range->address.is_loopback())
    return "that is the sandbox's own loopback; to reach the host's, use --host-port";
  // A pattern or a range is of use if any part of it is: its ends, or what the node's policy names.
  std::vector<std::string> hosts = {absl::StrReplaceAll(entry.host, {{"*", "any"}})};
  if (range.ok()) {
    Address last = range->address;
    for (size_t i = 0; i < last.bytes.size(); ++i) last.bytes[i] |= ~range->mask.bytes[i];
    hosts = {range->address.ToString(), last.ToString()};
  }
  std::vector<std::string> ports = entry.ports;
  for (const EgressEntry& ceiling : policy.node_egress.value_or(std::vector<EgressEntry>())) {
    const absl::StatusOr<Cidr> inner = Cidr::Parse(ceiling.cidr);
    if (range.ok() && inner.ok() && range->Contains(inner->address))
      hosts.push_back(inner->address.ToString());
    if (!ceiling.host.empty() && HostMatches(entry.host, ceiling.host))
      hosts.push_back(absl::StrReplaceAll(ceiling.host, {{"*", "any"}}));
  }
  if (ports.empty()) ports = {"80", "443"};
  std::string obstacle;
  for (const std::string& host : hosts) {
    for (const std::string& text : ports) {
      const PortRange port = PortRange::Parse(text).value();
      for (const int number : {port.first, port.last}) {
        obstacle = OtherObstacle(policy, {PK_CONNECT, host, number}, marks);
        if (obstacle.empty()) return "";
      }
    }
  }
  return obstacle;
}

std::string EgressAdvice::ToString() const {
  return absl::StrCat("(", reason, ")", allow.empty() ? "" : "; to allow it: --allow ", allow);
}

EgressAdvice AdviseOnEgress(const Policy& policy, const DeniedDestination& denied) {
  if (denied.kind == PK_HTTP)
    return {.reason = "not among the methods and paths of its entry in egress", .can_change = true};
  if (!denied.is_tcp) return {"only TCP leaves a sandbox"};
  const bool named = IsHostName(denied.host) && !Address::Parse(denied.host);
  if (!named && denied.kind == PK_DNS) return {"not a host's name"};
  if (denied.host == "localhost") return {"not in egress; for a port of the host's: --host-port"};
  std::string reason = "not in egress";
  if (const std::string obstacle = OtherObstacle(policy, denied); !obstacle.empty())
    return {absl::StrCat(reason, "; ", obstacle)};
  if (const EgressEntry* nearest = named ? Nearest(policy, denied.host) : nullptr) {
    absl::StrAppend(&reason, "; nearest: ", nearest->host);
    if (HostMatches(nearest->host, denied.host))
      absl::StrAppend(&reason, " on port ",
                      nearest->ports.empty() ? "80, 443" : absl::StrJoin(nearest->ports, ", "));
  }
  const bool usual = denied.kind == PK_DNS || denied.port == 80 || denied.port == 443;
  return {reason, usual ? denied.host : JoinHostAndPort(denied.host, denied.port), true};
}

}  // namespace picket
