#include "policy/parse/egress.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "policy/address.h"
#include "policy/compile/model_hosts.h"
#include "policy/compile/pattern.h"
#include "policy/parse/keys.h"

namespace picket {

namespace {

absl::Status AddPort(const Value& value, EgressEntry& entry) {
  ASSIGN_OR_RETURN(const PortRange range, value.where.Place(PortRange::Parse(value.text)));
  entry.ports.push_back(range.first == range.last ? absl::StrCat(range.first)
                                                  : absl::StrCat(range.first, "-", range.last));
  return absl::OkStatus();
}

absl::Status SetDestination(const Value& value, EgressEntry& entry) {
  if (absl::StrContains(value.text, "://"))
    return value.where.Error(
        Quoted(value.text),
        " is a URL; write only its host, as in example.com or example.com:8443");
  const auto [host, port] = SplitHostAndPort(value.text);
  if (!port.empty()) RETURN_IF_ERROR(AddPort({port, value.where}, entry));
  if (Address::Parse(host.substr(0, host.find('/')))) {
    entry.cidr = host;
    return value.where.Place(Cidr::Parse(host)).status();
  }
  ASSIGN_OR_RETURN(entry.host, ReadHostPattern({host, value.where}));
  if (entry.host == "localhost")
    return value.where.Error(
        "localhost is the sandbox's own; for a port of the host's, use --host-port");
  return absl::OkStatus();
}

absl::Status AddDetail(const std::string& key, const Value& value, EgressEntry& entry) {
  if (key == "ports") return AddPort(value, entry);
  if (key == "methods") {
    if (!IsIdentifier(value.text))
      return value.where.Error(Quoted(value.text), " is not an HTTP method");
    entry.methods.push_back(absl::AsciiStrToUpper(value.text));
    return absl::OkStatus();
  }
  if (!absl::StartsWith(value.text, "/") && !absl::StartsWith(value.text, "**"))
    return value.where.Error("the path ", Quoted(value.text), " must start with /");
  entry.paths.push_back(value.text);
  return value.where.Place(ParsePathPattern(value.text)).status();
}

absl::Status Add(const Value& destination, EgressEntry entry, Policy& policy) {
  entry.where = destination.where;
  RETURN_IF_ERROR(SetDestination(destination, entry));
  if (entry.peer && (entry.host != destination.text || !IsHostName(entry.host)))
    return entry.where.Error(Quoted(destination.text),
                             " cannot be a peer, whose name is a host's too, in lower case");
  if (entry.host.empty() && (entry.restricts_http() || entry.model || entry.mcp))
    return entry.where.Error("methods, paths, model and mcp need a host's name, not an address");
  if (policy.egress.size() >= kMaxEgressEntries)
    return entry.where.Error("more than the limit of ", kMaxEgressEntries, " entries of egress");
  policy.egress.push_back(std::move(entry));
  return absl::OkStatus();
}

absl::Status ParseEntry(const Yaml& node, ValueReader& values, Policy& policy) {
  const Yaml* destinations = &node;
  EgressEntry entry;
  if (node.is_map()) {
    RETURN_IF_ERROR(node.ExpectKeys("an entry of egress", kEgressKeys));
    entry.peer = node.Find("sandbox") != nullptr;
    if ((node.Find("host") != nullptr) + (node.Find("cidr") != nullptr) + entry.peer != 1)
      return node.where.Error("an entry of egress needs either host or cidr, or else sandbox");
    if (entry.peer && (node.Find("ports") == nullptr || node.entries.size() != 2))
      return node.where.Error("an entry for a sandbox needs its ports, and nothing else");
  }
  for (const auto& [key, given] : node.entries) {
    if (key->text == "host" || key->text == "cidr" || key->text == "sandbox") {
      destinations = given.get();
    } else if (key->text == "model" || key->text == "mcp") {
      ASSIGN_OR_RETURN((key->text == "mcp" ? entry.mcp : entry.model),
                       given->Flag("value of " + key->text));
    } else {
      ASSIGN_OR_RETURN(const AnyOf details, values.ReadAnyOf(*given, key->text));
      for (const Value& detail : details) RETURN_IF_ERROR(AddDetail(key->text, detail, entry));
    }
  }
  ASSIGN_OR_RETURN(const AnyOf each, values.ReadAnyOf(*destinations, "an entry of egress"));
  for (const Value& destination : each) {
    if (node.Find("cidr") != nullptr)
      RETURN_IF_ERROR(destination.where.Place(Cidr::Parse(destination.text)).status());
    RETURN_IF_ERROR(Add(destination, entry, policy));
  }
  return absl::OkStatus();
}

void ExpandIn(Clause& clause, const std::vector<std::string>& hosts) {
  for (Condition& condition : clause.conditions) {
    for (AnyOf& values : condition.all) {
      const Location where = values.at(0).where;
      if (condition.field != Field::kHost ||
          std::erase_if(values, [](const Value& value) { return value.text == "${model}"; }) == 0)
        continue;
      for (const std::string& host : hosts) values.push_back({host, where});
    }
  }
}

}  // namespace

absl::StatusOr<std::string> ReadHostPattern(const Value& value) {
  std::string host = CanonicalHost(value.text);
  const bool numeric = host.find_first_not_of("0123456789.") == std::string::npos;
  if (!numeric && IsHostName(absl::StrReplaceAll(host, {{"*", "x"}}))) return host;
  return value.where.Error(Quoted(value.text),
                           " is not a host's name; write one like example.com or "
                           "\"*.example.com\", and one outside ASCII in its xn-- form");
}

absl::Status ParseEgress(const Yaml& node, ValueReader& values, Policy& policy) {
  for (const Yaml* entry : node.AsList()) RETURN_IF_ERROR(ParseEntry(*entry, values, policy));
  return absl::OkStatus();
}

absl::Status AddEgress(const Value& value, Policy& policy) { return Add(value, {}, policy); }

absl::Status AddHostPort(const Value& value, Policy& policy) {
  ASSIGN_OR_RETURN(const uint16_t port, value.where.Place(ParsePort(value.text)));
  if (port == PK_GATEWAY_PORT)
    return value.where.Error("port ", port, " is the sandbox's resolver");
  if (std::ranges::count(policy.host_ports, port) > 0) return absl::OkStatus();
  if (policy.host_ports.size() >= PK_MAX_HOST_PORTS)
    return value.where.Error("more than the limit of ", PK_MAX_HOST_PORTS, " ports");
  policy.host_ports.push_back(port);
  return absl::OkStatus();
}

void ExpandModelHosts(Policy& policy) {
  std::vector<std::string> hosts;
  for (const EgressEntry& entry : policy.egress) {
    if (entry.model) hosts.push_back(entry.host);
  }
  if (hosts.empty()) hosts = {kKnownModelHosts.begin(), kKnownModelHosts.end()};
  for (Rule& rule : policy.rules) {
    ExpandIn(rule.match, hosts);
    for (Clause& except : rule.except) ExpandIn(except, hosts);
  }
}

}  // namespace picket
