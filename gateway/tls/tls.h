// Opens TLS: a client towards the real host, and a server towards the workload.
#ifndef PICKET_GATEWAY_TLS_TLS_H_
#define PICKET_GATEWAY_TLS_TLS_H_

#include <map>

#include "gateway/plan.h"
#include "gateway/tcp/stream.h"
#include "gateway/tls/authority.h"

namespace picket {

class TlsOpener {
 public:
  explicit TlsOpener(const GatewayPlan& plan);

  // Returns why the host's certificate is not trusted, or "" if it is.
  Task<std::string> GreetHost(Stream& outer, std::string host);
  // The workload's greeting is in the wire's input.
  Task<> GreetWorkload(Stream& inner, std::string host);

 private:
  Authority authority_;
  asio::ssl::context client_{asio::ssl::context::tls_client};
  asio::ssl::context server_{asio::ssl::context::tls_server};
  std::map<std::string, Authority::Certificate> certificates_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_TLS_TLS_H_
