#include "gateway/http/http_request.h"

#include <boost/algorithm/hex.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "policy/address.h"

namespace picket {

namespace {

absl::StatusOr<std::string> HostOf(absl::string_view authority) {
  const auto [name, port] = SplitHostAndPort(authority);
  std::string host = CanonicalHost(name);
  if ((IsHostName(host) || Address::Parse(host)) &&
      port.find_first_not_of("0123456789") == std::string::npos)
    return host;
  return Error("its host is not a name or an address");
}

std::string AmbiguityOf(const HttpHead& request, absl::string_view raw_path,
                        const std::string& decoded) {
  for (const char* name : {"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override",
                           "X-Original-URL", "X-Rewrite-URL"}) {
    if (!request.Values(name).empty()) return absl::StrCat("it has the header ", name);
  }
  if (request.method == "CONNECT") return "it asks for a tunnel";
  if (!absl::StartsWith(raw_path, "/") && raw_path != "*") return "its path does not start with /";
  if (raw_path.find_first_of("#\\;") != absl::string_view::npos ||
      std::any_of(decoded.begin(), decoded.end(), absl::ascii_iscntrl))
    return "its path has a character that servers read differently";
  for (const absl::string_view segment :
       absl::StrSplit(PercentDecoded(decoded), absl::ByAnyChar("/\\;"))) {
    if (segment == "." || segment == "..") return "its path has . or .. in it";
  }
  return "";
}

}  // namespace

std::string PercentDecoded(absl::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2])) {
      decoded += boost::algorithm::unhex(std::string(text.substr(i + 1, 2)));
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

absl::StatusOr<RequestSubject> SubjectOf(const HttpHead& request) {
  std::vector<std::string> authorities = request.Values("Host");
  if (authorities.size() > 1 || (authorities.empty() && request.version >= 11))
    return Error("it needs exactly one Host header");
  absl::string_view path = request.target;
  path = path.substr(0, path.find('?'));
  if (request.method == "CONNECT") {
    authorities.emplace_back(std::exchange(path, "/"));
  } else if (const size_t scheme = path.find("://"); scheme < path.find('/')) {
    path.remove_prefix(scheme + 3);
    const size_t slash = std::min(path.find('/'), path.size());
    authorities.emplace_back(path.substr(0, slash));
    path = slash == path.size() ? "/" : path.substr(slash);
  }
  RequestSubject subject{.method = absl::AsciiStrToUpper(request.method)};
  for (const std::string& authority : authorities) {
    ASSIGN_OR_RETURN(const std::string host, HostOf(authority));
    if (!subject.host.empty() && host != subject.host)
      return Error("its target and its Host header differ");
    subject.host = host;
  }
  const std::string decoded = PercentDecoded(path);
  subject.path = "/" + absl::StrJoin(absl::StrSplit(decoded, '/', absl::SkipEmpty()), "/");
  subject.ambiguity = AmbiguityOf(request, path, decoded);
  return subject;
}

}  // namespace picket
