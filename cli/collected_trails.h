// Lets the commands read a collected stream as the trails that it holds.
#ifndef PICKET_CLI_COLLECTED_TRAILS_H_
#define PICKET_CLI_COLLECTED_TRAILS_H_

#include <string>
#include <vector>

#include "base/status.h"

namespace picket {

// Returns files that last as long as this process.
absl::StatusOr<std::vector<std::string>> TrailsOfStream(const std::string& stream);

// The path, or for one of those files STREAM#NAME.
std::string ShownNameOf(const std::string& trail);
inline bool IsCollected(const std::string& trail) { return ShownNameOf(trail) != trail; }

}  // namespace picket

#endif  // PICKET_CLI_COLLECTED_TRAILS_H_
