// What the volume's pod does for a pipeline. The pipeline's command runs this there.
#ifndef PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_VOLUME_COMMAND_H_
#define PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_VOLUME_COMMAND_H_

#include <string>
#include <vector>

#include "base/status.h"

namespace picket {

inline constexpr const char* kVolumeCommand = "--pipeline-volume";

class TreeStream;
absl::Status StatusOfCopy(const TreeStream& stream);

// `words` are the operation, the pipeline's folder and a step's name. Whatever else it takes or
// gives is on stdin and stdout.
absl::Status RunVolumeCommand(const std::vector<std::string>& words);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_PIPELINE_KUBERNETES_VOLUME_COMMAND_H_
