// The proxy through which the caller's own traffic would go.
#ifndef PICKET_GATEWAY_TCP_PROXY_H_
#define PICKET_GATEWAY_TCP_PROXY_H_

#include <map>
#include <string>
#include <vector>

#include "base/status.h"

namespace picket {

struct Proxy {
  std::string host;  // empty: there is none
  uint16_t port = 0;
  std::string authorization;  // the header's value, or empty
};

struct ProxySettings {
  Proxy https;  // asked to CONNECT, for any port
  Proxy http;   // handed whole requests, for port 80
  std::vector<std::string> exceptions;

  // Reads HTTPS_PROXY, HTTP_PROXY and NO_PROXY, in lower or upper case.
  static absl::StatusOr<ProxySettings> From(const std::map<std::string, std::string>& environment);

  // Returns the proxy for a name or an address, or null where it is dialled directly.
  const Proxy* For(const std::string& host, uint16_t port) const;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_TCP_PROXY_H_
