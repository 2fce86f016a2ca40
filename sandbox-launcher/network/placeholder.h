// The text that a workload holds in place of a secret.
#ifndef PICKET_SANDBOX_LAUNCHER_NETWORK_PLACEHOLDER_H_
#define PICKET_SANDBOX_LAUNCHER_NETWORK_PLACEHOLDER_H_

#include <string>

#include "base/status.h"
#include "sandbox-launcher/caller.h"

namespace picket {

// Matches any placeholder, of this release or an earlier one.
inline constexpr const char* kPlaceholderPattern = "picket-[0-9a-f]{40}";

// It depends on the node, the caller and the secret's name alone, so a tool may save it. Makes the
// node's key for placeholders on first use.
absl::StatusOr<std::string> PlaceholderFor(const Caller& caller, const std::string& secret);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_NETWORK_PLACEHOLDER_H_
