// An OCI runtime's bundle.
#ifndef PICKET_AGENT_CONTAINERS_BUNDLE_H_
#define PICKET_AGENT_CONTAINERS_BUNDLE_H_

#include <string>
#include <vector>

#include "base/json.h"
#include "base/status.h"

namespace picket {

// The folder that the runtime's command line names.
std::string BundleOf(const std::vector<std::string>& command);
// Its config.json.
absl::StatusOr<Json> ReadBundle(const std::string& bundle);

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_BUNDLE_H_
