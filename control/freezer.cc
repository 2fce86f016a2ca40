#include "control/freezer.h"

#include <atomic>

#include "base/files.h"

namespace picket {

uint32_t Freezer::Reasons() const { return std::atomic_ref(*reasons_); }

absl::Status Freezer::Freeze(FreezeReason reason) const {
  std::atomic_ref(*reasons_) |= static_cast<uint32_t>(reason);
  return Apply();
}

absl::Status Freezer::Thaw(FreezeReason reason) const {
  std::atomic_ref(*reasons_) &= ~static_cast<uint32_t>(reason);
  return Apply();
}

// Another process may change the reasons meanwhile. A lock would let one that is stopped block the
// rest, so each writer checks afterwards that what it wrote still holds.
absl::Status Freezer::Apply() const {
  for (bool frozen = IsFrozen();; frozen = !frozen) {
    RETURN_IF_ERROR(WriteExisting(cgroup_ + "/cgroup.freeze", frozen ? "1" : "0"));
    if (frozen == IsFrozen()) return absl::OkStatus();
  }
}

}  // namespace picket
