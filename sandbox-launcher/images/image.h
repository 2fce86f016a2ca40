// The root file system that `--image` names, unpacked once and kept by its digest.
#ifndef PICKET_SANDBOX_LAUNCHER_IMAGES_IMAGE_H_
#define PICKET_SANDBOX_LAUNCHER_IMAGES_IMAGE_H_

#include <string>
#include <vector>

#include "base/json.h"
#include "base/status.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/supervisor/reporter.h"

namespace picket {

struct Image {
  // For the trail's first record.
  Json Describe() const;

  std::string reference;
  std::string root;
  // These are empty for a root folder, which is used as it is.
  std::string digest;  // of its manifest, or else its ID
  std::string id;      // the digest of its configuration, which has those of its layers
  std::vector<std::string> environment;
};

// `reference` is an absolute path, with any `:TAG`, or else a registry's.
absl::StatusOr<Image> ObtainImage(const std::string& reference, const Caller& caller,
                                  Reporter& reporter);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_IMAGES_IMAGE_H_
