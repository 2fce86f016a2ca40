// Relays the requests on a connection of HTTP/1.
#ifndef PICKET_GATEWAY_HTTP_HTTP_RELAY_H_
#define PICKET_GATEWAY_HTTP_HTTP_RELAY_H_

#include "gateway/tcp/session.h"

namespace picket {

// Relays HTTP/1 on a session. `host` is the name or address that the connection is known by. `sent`
// is the start of the first request, where that has been sent already.
Task<> RelayHttp(Session& session, std::string host, std::string sent);

}  // namespace picket

#endif  // PICKET_GATEWAY_HTTP_HTTP_RELAY_H_
