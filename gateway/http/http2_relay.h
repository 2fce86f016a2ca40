// Relays a connection of HTTP/2, on which both sides have agreed inside opened TLS.
#ifndef PICKET_GATEWAY_HTTP_HTTP2_RELAY_H_
#define PICKET_GATEWAY_HTTP_HTTP2_RELAY_H_

#include <string>

#include "gateway/tcp/session.h"

namespace picket {

// `host` is the name that the connection is known by.
void RelayHttp2(Session& session, std::string host);

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_HTTP2_RELAY_H_
