// Merges two versions of a file that both come from a third.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_MERGE_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_MERGE_H_

#include <optional>
#include <string>

#include "base/fd.h"
#include "sandbox-launcher/caller.h"

namespace picket {

// Empty where they conflict, or are not text. A repository's settings are merged key by key.
std::optional<std::string> MergeContents(const Caller& caller, const std::string& path,
                                         const Fd& base, const Fd& host, const Fd& workload);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_MERGE_H_
