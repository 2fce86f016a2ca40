// A link hides a read from gVisor's trace. So a mark that picket:trifecta heeds is set from the
// start if a file whose reading would set it is mounted.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_GVISOR_MOUNTED_MARKS_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_GVISOR_MOUNTED_MARKS_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "policy/model.h"
#include "sandbox-launcher/view.h"

namespace picket {

struct MountedMark {
  std::string name;
  std::string path;  // the first such file
};

absl::StatusOr<std::vector<MountedMark>> FindMountedMarks(const Policy& policy, const View& view);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_GVISOR_MOUNTED_MARKS_H_
