#include "gateway/tcp/proxy.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "gateway/http/http_request.h"
#include "policy/address.h"

namespace picket {

namespace {

using Environment = std::map<std::string, std::string>;

std::string Setting(const Environment& environment, const std::string& name) {
  for (const std::string& spelling : {absl::AsciiStrToLower(name), name}) {
    if (const auto found = environment.find(spelling);
        found != environment.end() && !found->second.empty())
      return found->second;
  }
  return "";
}

absl::StatusOr<Proxy> ParseProxy(const Environment& environment, const std::string& name) {
  const std::string text = Setting(environment, name);
  absl::string_view url = absl::StripAsciiWhitespace(text);
  Proxy proxy;
  if (url.empty()) return proxy;
  if (absl::StartsWithIgnoreCase(url, "http://")) url.remove_prefix(7);
  const bool other_scheme = absl::StrContains(url, "://");
  if (const size_t at = url.rfind('@'); at != absl::string_view::npos) {
    proxy.authorization = "Basic " + absl::Base64Escape(PercentDecoded(url.substr(0, at)));
    url.remove_prefix(at + 1);
  }
  const auto [host, port] = SplitHostAndPort(absl::StripSuffix(url, "/"));
  proxy.host = CanonicalHost(host);
  proxy.port = port.empty() ? 80 : ParsePort(port).value_or(0);
  // The value is not quoted, since it may hold a password.
  if (other_scheme || proxy.port == 0 || (!IsHostName(proxy.host) && !Address::Parse(proxy.host)))
    return Error(
        name,
        " must be like http://[USER:PASSWORD@]HOST:PORT; Picket speaks to no other kind of proxy");
  return proxy;
}

bool Excepts(const std::string& exception, const std::string& host, uint16_t port) {
  const auto [pattern, only_port] = SplitHostAndPort(exception);
  if (!only_port.empty() && only_port != absl::StrCat(port)) return false;
  if (pattern == "*") return true;
  if (const std::optional<Address> address = Address::Parse(host)) {
    const absl::StatusOr<Cidr> range = Cidr::Parse(pattern);
    return range.ok() && range->Contains(*address);
  }
  const std::string domain = CanonicalHost(absl::StripPrefix(absl::StripPrefix(pattern, "*"), "."));
  return host == domain || absl::EndsWith(host, "." + domain);
}

}  // namespace

absl::StatusOr<ProxySettings> ProxySettings::From(const Environment& environment) {
  ProxySettings settings;
  ASSIGN_OR_RETURN(settings.https, ParseProxy(environment, "HTTPS_PROXY"));
  ASSIGN_OR_RETURN(settings.http, ParseProxy(environment, "HTTP_PROXY"));
  settings.exceptions =
      absl::StrSplit(Setting(environment, "NO_PROXY"), absl::ByAnyChar(", "), absl::SkipEmpty());
  return settings;
}

const Proxy* ProxySettings::For(const std::string& host, uint16_t port) const {
  const Proxy& proxy = port == 80 && !http.host.empty() ? http : https;
  const bool excepted =
      std::any_of(exceptions.begin(), exceptions.end(),
                  [&](const std::string& exception) { return Excepts(exception, host, port); });
  return proxy.host.empty() || excepted ? nullptr : &proxy;
}

}  // namespace picket
