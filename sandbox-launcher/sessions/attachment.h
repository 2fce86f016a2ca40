// `picket attach`: shows a detached sandbox's output, and passes on the user's keys.
#ifndef PICKET_SANDBOX_LAUNCHER_SESSIONS_ATTACHMENT_H_
#define PICKET_SANDBOX_LAUNCHER_SESSIONS_ATTACHMENT_H_

#include <string>

#include "sandbox-launcher/caller.h"

namespace picket {

// Returns the run's exit status, or 0 once the user has detached again. For a sandbox that has
// ended, it prints the output that was kept.
absl::StatusOr<int> AttachToSandbox(const Caller& caller, const std::string& sandbox);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SESSIONS_ATTACHMENT_H_
