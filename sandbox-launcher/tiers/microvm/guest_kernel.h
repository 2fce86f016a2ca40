// A guest's kernel and its modules, taken once from the distribution's package.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_KERNEL_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_KERNEL_H_

#include <string>

#include "sandbox-launcher/supervisor/reporter.h"

namespace picket {

// Returns a folder in `machines` with `vmlinux`, `release`, and the folders `modules` and `vsock`.
// The latter's modules load after the former's. The caller holds the lock on `machines`.
absl::StatusOr<std::string> ObtainGuestKernel(const std::string& machines, Reporter& reporter);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_GUEST_KERNEL_H_
