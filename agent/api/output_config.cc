#include "agent/api/output_config.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "policy/address.h"

namespace picket {

namespace {

absl::Status ParseOutputUrl(const Yaml& node, OutputConfig& config) {
  static const RE2 kStart(R"(^(https?://|\$\{))");
  ASSIGN_OR_RETURN(config.target, node.Text("the URL"));
  if (RE2::PartialMatch(config.target, kStart)) return absl::OkStatus();
  return node.where.Error(config.kind == OutputConfig::kOtlp ? "an OTLP" : "a webhook's",
                          " URL starts with https:// or http://");
}

absl::Status ParseOutputHeaders(const Yaml& node, OutputConfig& config) {
  static const RE2 kName(R"([\w.-]+)");
  if (!node.is_map())
    return node.where.Error("headers must be a map, as in {Authorization: Bearer X}");
  for (const auto& [name, given] : node.entries) {
    if (!RE2::FullMatch(name->text, kName))
      return name->where.Error("this is not the name of a header");
    ASSIGN_OR_RETURN(const std::string value, given->Text("a header"));
    config.headers.push_back(absl::StrCat(name->text, ": ", value));
  }
  return absl::OkStatus();
}

absl::Status ParseSyslogServer(const Yaml& node, OutputConfig& config) {
  ASSIGN_OR_RETURN(const std::string text, node.Text("server"));
  const auto [host, given] = SplitHostAndPort(text);
  const absl::StatusOr<uint16_t> port = ParsePort(given.empty() ? "6514" : given);
  if (!port.ok() || (!IsHostName(host) && !Address::Parse(host)))
    return node.where.Error("a server is HOST or HOST:PORT, and is reached over TLS");
  config.server = JoinHostAndPort(host, *port);
  return absl::OkStatus();
}

absl::Status ParseOutputKey(const std::string& key, const Yaml& given, OutputConfig& config) {
  if (key == "url") return ParseOutputUrl(given, config);
  if (key == "headers") return ParseOutputHeaders(given, config);
  if (key == "server") return ParseSyslogServer(given, config);
  if (key == "records") {
    ASSIGN_OR_RETURN(const size_t choice, given.Choice("choice of records", {"all", "violations"}));
    config.only_violations = choice == 1;
  } else if (key == "format") {
    ASSIGN_OR_RETURN(const size_t choice, given.Choice(key, {"picket", "ocsf"}));
    config.is_ocsf = choice == 1;
  } else if (key == "redact") {
    ASSIGN_OR_RETURN(config.redacts, given.Flag(key));
  } else if (key == "socket") {
    ASSIGN_OR_RETURN(config.target, given.Text(key));
  } else {
    ASSIGN_OR_RETURN(const std::string name, given.Text(key));
    std::string& own = key == "cert" ? config.cert : config.key;
    std::string& path = key == "ca" ? config.ca : own;
    path = AbsolutePath(name, ParentOf(*given.where.file));
  }
  return absl::OkStatus();
}

absl::Status ParseOneOutput(const Yaml& node, OutputConfig& config) {
  config.only_violations = config.is_http();
  if (config.kind == OutputConfig::kSyslog) config.target = "/dev/log";
  if (!node.is_map()) return ParseOutputKey(config.is_http() ? "url" : "records", node, config);
  std::vector<absl::string_view> keys = {"records", "format", "redact"};
  if (config.kind != OutputConfig::kStdout) keys.insert(keys.end(), {"ca", "cert", "key"});
  if (config.kind == OutputConfig::kSyslog) keys.insert(keys.end(), {"socket", "server"});
  if (config.is_http()) keys.insert(keys.end(), {"url", "headers"});
  RETURN_IF_ERROR(node.ExpectKeys(config.name(), keys));
  for (const auto& [key, given] : node.entries)
    RETURN_IF_ERROR(ParseOutputKey(key->text, *given, config));
  if (config.is_http() && config.target.empty())
    return node.where.Error(config.name(), " needs a url");
  if (!config.server.empty() && node.Find("socket") != nullptr)
    return node.where.Error("syslog takes a socket or a server, not both");
  if (config.cert.empty() != config.key.empty())
    return node.where.Error("cert and key go together");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<OutputConfig>> ParseOutputs(const Yaml& node) {
  RETURN_IF_ERROR(node.ExpectKeys("outputs", kOutputNames));
  std::vector<OutputConfig> configs;
  for (const auto& [key, given] : node.entries) {
    OutputConfig& config = configs.emplace_back();
    config.kind = static_cast<OutputConfig::Kind>(std::ranges::find(kOutputNames, key->text) -
                                                  kOutputNames.begin());
    RETURN_IF_ERROR(ParseOneOutput(*given, config));
  }
  return configs;
}

}  // namespace picket
