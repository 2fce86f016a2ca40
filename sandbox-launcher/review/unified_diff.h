// One change as a unified diff, by the system's `diff`.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_UNIFIED_DIFF_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_UNIFIED_DIFF_H_

#include <string>

#include "sandbox-launcher/review/file_difference.h"

namespace picket {

// Safe to print: of the control characters, only tabs and line ends are left as they are.
absl::StatusOr<std::string> UnifiedDiff(const FileDifference& change,
                                        const std::string& shown_path);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_UNIFIED_DIFF_H_
