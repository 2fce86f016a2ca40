// Finds what failed in a trail although nothing denied it: for want of a mount, a port or trust.
#ifndef PICKET_AUDIT_ANALYSIS_FAILURES_H_
#define PICKET_AUDIT_ANALYSIS_FAILURES_H_

#include <string>
#include <vector>

#include "audit/analysis/why.h"

namespace picket {

// What the host, as it is now, says of a path that a sandbox did without.
class HostView {
 public:
  virtual ~HostView() = default;
  // Call it first.
  virtual void Begin(const StartRecord& start) = 0;
  // Whether the host has the path, and the sandbox had not.
  virtual bool Hides(const std::string& path) const = 0;
  // The folder to mount for writing, if the sandbox had the path read-only and the user may write
  // it.
  virtual std::string WritableMountFor(const std::string& path) const = 0;
};

// Each has the verdict "failed". A trail shows the symptom only, so these are likely causes.
absl::StatusOr<std::vector<Denial>> ExplainFailures(const std::string& trail, HostView& host);

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_FAILURES_H_
