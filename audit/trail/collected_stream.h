// A file into which a collector has put what outputs sent: the records of many runs and nodes,
// mixed, perhaps twice, out of order, or behind a log's own prefix.
#ifndef PICKET_AUDIT_TRAIL_COLLECTED_STREAM_H_
#define PICKET_AUDIT_TRAIL_COLLECTED_STREAM_H_

#include <string>
#include <vector>

#include "base/status.h"

namespace picket {

// Whether the file is one, and not the trail of a single run, in which any such disorder is damage.
bool IsCollectedStream(const std::string& path);

struct SplitStream {
  std::vector<std::string> trails;  // sorted
  size_t other_lines = 0;           // that hold no record
};

// Writes each piece of each run into `folder`, under the name that it has on its node.
absl::StatusOr<SplitStream> SplitCollectedStream(const std::string& path,
                                                 const std::string& folder);

}  // namespace picket

#endif  // PICKET_AUDIT_TRAIL_COLLECTED_STREAM_H_
