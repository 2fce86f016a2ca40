// Shows a terminal how far a long read has got.
#ifndef PICKET_AUDIT_TRAIL_PROGRESS_H_
#define PICKET_AUDIT_TRAIL_PROGRESS_H_

#include <string>

#include "base/archive.h"

namespace picket {

// Says nothing unless stderr is a terminal and the read takes a while, and leaves nothing there.
ByteSource WithProgress(ByteSource source, const std::string& name, int64_t total);

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_PROGRESS_H_
