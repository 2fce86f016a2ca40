// Sandboxes past and present, from their trails and the registry. Needs no root and no agent.
#ifndef PICKET_AGENT_API_LISTING_H_
#define PICKET_AGENT_API_LISTING_H_

#include "absl/time/time.h"
#include "audit/trail/state_folder.h"
#include "base/json.h"

namespace picket {

// An array, the oldest first, of the runs whose trails the user may read.
Json ListSandboxes(const StateFolder& state, bool ended_too, absl::Time since);

}  // namespace picket

#endif  // PICKET_AGENT_API_LISTING_H_
