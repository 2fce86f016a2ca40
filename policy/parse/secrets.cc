#include "policy/parse/secrets.h"

#include "absl/strings/match.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/address.h"
#include "policy/compile/pattern.h"
#include "policy/parse/egress.h"
#include "policy/parse/keys.h"

namespace picket {

namespace {

absl::Status ParseSource(const Yaml& node, const std::string& folder, SecretRequest& secret) {
  RETURN_IF_ERROR(node.ExpectKeys("from", kSecretSourceKeys));
  if (node.entries.size() != 1) return node.where.Error("from needs either env or file");
  const auto& [key, given] = node.entries[0];
  ASSIGN_OR_RETURN(const std::string text, given->Text(key->text));
  secret.variable = key->text == "env" ? text : "";
  if (absl::string_view rest = text; key->text == "file")
    secret.file = ConsumeAnchor(rest) != PK_AT_ROOT ? text : AbsolutePath(text, folder);
  return absl::OkStatus();
}

absl::StatusOr<SecretRequest> ParseSecret(const Yaml& name, const Yaml& node,
                                          const std::string& folder, ValueReader& values) {
  SecretRequest secret{.name = name.text, .variable = name.text, .where = name.where};
  if (!IsIdentifier(secret.name))
    return name.where.Error(Quoted(name.text), " is not the name of an environment variable");
  // Errors here do not quote the node, since what stands here by mistake is likely the secret's
  // value.
  const Yaml* hosts = node.Find("hosts");
  if (node.is_map()) RETURN_IF_ERROR(node.ExpectKeys("a secret", kSecretKeys));
  if (hosts == nullptr)
    return name.where.Error("the secret ", secret.name,
                            " needs its hosts, as in {hosts: [api.example.com]}");
  ASSIGN_OR_RETURN(const AnyOf patterns, values.ReadAnyOf(*hosts, "hosts"));
  for (const Value& pattern : patterns) {
    ASSIGN_OR_RETURN(const std::string host, ReadHostPattern(pattern));
    if (absl::StrContains(host.substr(host.rfind('.') + 1), '*'))
      return pattern.where.Error(Quoted(host),
                                 " would give the secret to anyone's host; name its domain");
    secret.hosts.push_back(host);
  }
  if (const Yaml* from = node.Find("from")) RETURN_IF_ERROR(ParseSource(*from, folder, secret));
  if (const Yaml* optional = node.Find("optional")) {
    ASSIGN_OR_RETURN(secret.optional, optional->Flag("value of optional"));
  }
  return secret;
}

}  // namespace

absl::Status ParseSecrets(const Yaml& node, const std::string& folder, ValueReader& values,
                          Policy& policy) {
  if (!node.is_map() && !node.AsList().empty())
    return node.where.Error("secrets must be a map, as in API_KEY: {hosts: [api.example.com]}");
  for (const auto& [name, given] : node.entries) {
    ASSIGN_OR_RETURN(SecretRequest secret, ParseSecret(*name, *given, folder, values));
    std::erase_if(policy.secrets,
                  [&secret](const SecretRequest& other) { return other.name == secret.name; });
    if (policy.secrets.size() >= kMaxSecrets)
      return name->where.Error("more than the limit of ", kMaxSecrets, " secrets");
    policy.secrets.push_back(std::move(secret));
  }
  return absl::OkStatus();
}

void WarnOfUnreachableSecrets(const Policy& policy, std::vector<std::string>& warnings) {
  for (const SecretRequest& secret : policy.secrets) {
    bool reachable = false;
    for (const std::string& host : secret.hosts) {
      for (const EgressEntry& entry : policy.egress)
        reachable |= HostMatches(entry.host, host) || HostMatches(host, entry.host);
    }
    if (!reachable)
      warnings.push_back(absl::StrCat(secret.where.ToString(), ": no host of the secret ",
                                      secret.name, " is in egress"));
  }
}

}  // namespace picket
