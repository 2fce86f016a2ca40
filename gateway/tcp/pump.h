// Moves bytes that need no more reading.
#ifndef PICKET_GATEWAY_TCP_PUMP_H_
#define PICKET_GATEWAY_TCP_PUMP_H_

#include "gateway/tcp/session.h"

namespace picket {

enum class Direction { kUpload, kDownload };

// Moves `count` bytes, first those already read. False if the stream ends sooner.
Task<bool> Pump(Session& session, Direction direction, uint64_t count);

// Moves all that is left, and passes on its end.
Task<> PumpToEnd(Session& session, Direction direction);

}  // namespace picket

#endif  // PICKET_GATEWAY_TCP_PUMP_H_
