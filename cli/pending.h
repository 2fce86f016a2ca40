// What the commands on kept sandboxes share.
#ifndef PICKET_CLI_PENDING_H_
#define PICKET_CLI_PENDING_H_

#include <string>
#include <vector>

#include "sandbox-launcher/review/changes.h"

namespace picket {

// Goes on as the caller, so that sudo changes nothing. `id` may be "last".
absl::StatusOr<PersistentState> FindKept(const Caller& caller, std::string id);

// The exit status. A sandbox that has run and has no pending changes is no mistake of the user's.
int Conclude(const absl::Status& status, const Caller& caller, const std::string& id);

// Paths as typed, made relative to the workspace. Fails on one at or below which nothing changed.
absl::StatusOr<std::vector<std::string>> ChosenPaths(const std::vector<std::string>& typed,
                                                     const PersistentState& kept,
                                                     const std::vector<Change>& changes);
// With none chosen, all are.
bool IsChosen(const Change& change, const std::vector<std::string>& chosen);

}  // namespace picket

#endif  // PICKET_CLI_PENDING_H_
