// Applies one layer of an image to a folder.
#ifndef PICKET_SANDBOX_LAUNCHER_IMAGES_LAYER_H_
#define PICKET_SANDBOX_LAUNCHER_IMAGES_LAYER_H_

#include <string>

#include "base/archive.h"

namespace picket {

// The work is done by a process that has `root` for its root, so no name or link leads out of it.
// Devices and extended attributes are left out. Fails unless the layer has that digest.
absl::Status ApplyLayer(const ByteSource& layer, const std::string& content_digest,
                        const std::string& root);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_IMAGES_LAYER_H_
