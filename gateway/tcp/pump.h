// Relays bytes that the gateway does not need to parse.
#ifndef PICKET_GATEWAY_TCP_PUMP_H_
#define PICKET_GATEWAY_TCP_PUMP_H_

#include "gateway/tcp/session.h"

namespace picket {

enum class Direction { kUpload, kDownload };

// Relays `count` bytes, starting with those already read. Returns false if the stream ends sooner.
Task<bool> Pump(Session& session, Direction direction, uint64_t count);

// Relays the rest of the stream, and passes on its end.
Task<> PumpToEnd(Session& session, Direction direction);

}  // namespace picket

#endif  // PICKET_GATEWAY_TCP_PUMP_H_
