// What the commands on a sandbox's changes share.
#ifndef PICKET_CLI_PENDING_H_
#define PICKET_CLI_PENDING_H_

#include <string>
#include <vector>

#include "sandbox-launcher/snapshots/content_store.h"
#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

// Goes on as the caller, so that sudo changes nothing. Returns the ID, also for "last".
absl::StatusOr<std::string> ActAsCaller(const Caller& caller, const std::string& id);

// Fails with NotFound for a user who has nothing kept.
absl::StatusOr<ContentStore> OpenStore(const Caller& caller, const std::string& id);

// The exit status. A sandbox that has run and has no pending changes is no mistake of the user's.
int Conclude(const absl::Status& status, const Caller& caller, const std::string& id);

// Paths or refs as typed, as whole paths. Fails on one at or below which nothing has `changed`.
absl::StatusOr<std::vector<std::string>> ChosenPaths(const std::vector<std::string>& typed,
                                                     const std::string& workspace,
                                                     const std::vector<std::string>& changed);

}  // namespace picket

#endif  // PICKET_CLI_PENDING_H_
