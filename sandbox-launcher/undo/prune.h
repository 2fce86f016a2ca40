// Removes the copies that are no longer needed.
#ifndef PICKET_SANDBOX_LAUNCHER_UNDO_PRUNE_H_
#define PICKET_SANDBOX_LAUNCHER_UNDO_PRUNE_H_

#include <string>

#include "sandbox-launcher/snapshots/content_store.h"

namespace picket {

// Does nothing more than once an hour, or while another process uses the store.
absl::Status PruneCopiesIfDue(const Caller& caller, ContentStore store);

// Forgets the sandbox's runs and the last scans of `workspace`, and prunes at once. Returns whether
// it had any runs.
absl::StatusOr<bool> ForgetRuns(const Caller& caller, ContentStore store,
                                const std::string& sandbox, const std::string& workspace);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_UNDO_PRUNE_H_
