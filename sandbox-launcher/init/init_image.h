// The sandbox's init, compiled into the program.
#ifndef PICKET_SANDBOX_LAUNCHER_INIT_INIT_IMAGE_H_
#define PICKET_SANDBOX_LAUNCHER_INIT_INIT_IMAGE_H_

#include <string>

#include "absl/status/statusor.h"

namespace picket {

// Returns the path of a copy in `folder`, which all sandboxes of this build share.
absl::StatusOr<std::string> UnpackInit(const std::string& folder);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_INIT_INIT_IMAGE_H_
