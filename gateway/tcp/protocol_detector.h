// The start of a connection: finds what it speaks, checks the name it gives, and hands it on.
#ifndef PICKET_GATEWAY_TCP_PROTOCOL_DETECTOR_H_
#define PICKET_GATEWAY_TCP_PROTOCOL_DETECTOR_H_

#include "gateway/tcp/session.h"

namespace picket {

// Both sides are connected.
void OpenSession(Session& session);

}  // namespace picket

#endif  // PICKET_GATEWAY_TCP_PROTOCOL_DETECTOR_H_
