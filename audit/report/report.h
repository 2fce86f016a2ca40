// One trail as a page that needs nothing else.
#ifndef PICKET_AUDIT_REPORT_REPORT_H_
#define PICKET_AUDIT_REPORT_REPORT_H_

#include <optional>
#include <string>
#include <vector>

#include "audit/trail/verify.h"

namespace picket {

struct RunVerification {
  Verification result;
  std::string piece;  // the one that `result.line` is of
};

// Without a `verification`, the page says that the trail was not verified. A piece is drawn up to
// the line at which that found it damaged.
absl::StatusOr<std::string> RenderReport(const std::vector<std::string>& pieces,
                                         const std::optional<RunVerification>& verification);

}  // namespace picket

#endif  // PICKET_AUDIT_REPORT_REPORT_H_
