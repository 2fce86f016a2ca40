// A guest's first files: this very program, its libraries, and the kernel's modules.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_INITRAMFS_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_INITRAMFS_H_

#include <absl/status/statusor.h>

#include <string>

#include "base/status.h"

namespace picket {

// Returns its path, in the folder of ObtainGuestKernel. Those of other builds are removed.
absl::StatusOr<std::string> ObtainInitramfs(const std::string& kernel, bool with_vsock);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_MICROVM_INITRAMFS_H_
