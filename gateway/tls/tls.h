// Intercepts TLS: acts as a client towards the real host, and as a server towards the workload.
#ifndef PICKET_GATEWAY_TLS_TLS_H_
#define PICKET_GATEWAY_TLS_TLS_H_

#include <map>

#include "gateway/plan.h"
#include "gateway/tcp/stream.h"
#include "gateway/tls/authority.h"
#include "gateway/tls/client_hello.h"

namespace picket {

class TlsInterceptor {
 public:
  explicit TlsInterceptor(const GatewayPlan& plan);

  // Offers the host those versions of HTTP that the workload has. Returns why its certificate is
  // not trusted, or "" if it is.
  Task<std::string> HandshakeWithHost(Stream& outer, std::string host, ClientHello hello);
  static bool SpeaksHttp2(Stream& stream);
  // Completes the handshake with the workload, whose ClientHello must be in `inner.input`. Returns
  // why its client cannot use opened TLS, or "" if it can.
  Task<std::string> HandshakeWithWorkload(Stream& inner, std::string host, bool is_http2);

 private:
  Authority authority_;
  asio::ssl::context client_{asio::ssl::context::tls_client};
  asio::ssl::context server_{asio::ssl::context::tls_server};
  asio::ssl::context http2_server_{asio::ssl::context::tls_server};
  std::map<std::string, Authority::Certificate> certificates_;
};

}  // namespace picket

#endif  // PICKET_GATEWAY_TLS_TLS_H_
