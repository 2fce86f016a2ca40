#include "policy/network_options.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "bpf/abi.h"
#include "policy/address.h"
#include "policy/model.h"

namespace picket {

absl::Status NetworkOptions::AddHost(const Value& value) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(value.text, absl::MaxSplits(absl::ByAnyChar(":="), 1));
  const std::string name = CanonicalHost(parts.first);
  const std::optional<Address> address =
      Address::Parse(absl::StripSuffix(absl::StripPrefix(parts.second, "["), "]"));
  if (!address || !IsHostName(name) || Address::Parse(name))
    return value.where.Error(Quoted(value.text), " is not NAME:IP, as in db.test:10.0.0.5");
  if (name == "localhost")
    return value.where.Error(
        "localhost is the sandbox's own; for a port of the host's, use --host-port");
  added_hosts[name].push_back(address->ToString());
  return absl::OkStatus();
}

absl::Status NetworkOptions::SetResolver(const Value& value) {
  const auto [host, port] = SplitHostAndPort(value.text);
  const std::optional<Address> address = Address::Parse(host);
  if (!address) return value.where.Error(Quoted(value.text), " is not IP or IP:PORT");
  ASSIGN_OR_RETURN(const uint16_t number, value.where.Place(ParsePort(port.empty() ? "53" : port)));
  resolver = JoinHostAndPort(address->ToString(), number);
  return absl::OkStatus();
}

absl::Status NetworkOptions::Publish(const Value& value) {
  const std::vector<std::string> ports = absl::StrSplit(value.text, ':');
  if (ports.size() > 2)
    return value.where.Error(
        Quoted(value.text), " is not PORT or HOST_PORT:PORT; a port is published on loopback only");
  ASSIGN_OR_RETURN(const uint16_t host, value.where.Place(ParsePort(ports.front())));
  ASSIGN_OR_RETURN(const uint16_t sandbox, value.where.Place(ParsePort(ports.back())));
  if (sandbox == PK_GATEWAY_PORT)
    return value.where.Error("port ", sandbox, " is the sandbox's resolver");
  const auto same = [&](const PublishedPort& other) {
    return other.host == host && other.sandbox == sandbox;
  };
  if (std::none_of(published.begin(), published.end(), same)) published.push_back({host, sandbox});
  return absl::OkStatus();
}

Json NetworkOptions::Describe() const {
  Json described = Json::object();
  if (!added_hosts.empty()) described["added_hosts"] = added_hosts;
  if (!resolver.empty()) described["resolver"] = resolver;
  for (const PublishedPort& port : published) described["published"].push_back(port.Describe());
  return described;
}

}  // namespace picket
