// Carries a sandbox's pending changes to the host, so that `undo` can take them back. It tells the
// user as it goes.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_APPLY_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_APPLY_H_

#include <string>
#include <vector>

#include "sandbox-launcher/review/pending_work.h"

namespace picket {

struct ApplyOptions {
  std::vector<std::string> chosen;  // whole paths; empty for all
  bool flagged = false;
  bool force = false;
};

// Nothing leaves the workload's layer until the host has it, so it can be interrupted and done
// again.
absl::Status Apply(const Caller& caller, PersistentState& kept, ContentStore& store,
                   PendingWork work, const ApplyOptions& options);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_APPLY_H_
