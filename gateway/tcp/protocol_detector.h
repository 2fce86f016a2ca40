// Detects a new connection's protocol, checks the host name that it gives, and starts the right
// relay.
#ifndef PICKET_GATEWAY_TCP_PROTOCOL_DETECTOR_H_
#define PICKET_GATEWAY_TCP_PROTOCOL_DETECTOR_H_

#include "gateway/tcp/session.h"

namespace picket {

// Starts relaying a session. Both of its sides must be connected.
void OpenSession(Session& session);

}  // namespace picket

#endif  // PICKET_GATEWAY_TCP_PROTOCOL_DETECTOR_H_
