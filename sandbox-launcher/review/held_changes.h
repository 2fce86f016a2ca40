// Keeps what a direct run was kept from writing, for `diff` and `apply`. Use it with the user's
// rights.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_HELD_CHANGES_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_HELD_CHANGES_H_

#include <vector>

#include "sandbox-launcher/git/place_files.h"
#include "sandbox-launcher/snapshots/content_store.h"
#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

absl::Status SaveHeldChanges(const PersistentState& kept, ContentStore& store,
                             const std::vector<HeldChange>& changes);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_HELD_CHANGES_H_
