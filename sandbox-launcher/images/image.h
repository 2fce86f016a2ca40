// The root file system that `--image` names, unpacked once and kept by its digest.
#ifndef PICKET_SANDBOX_LAUNCHER_IMAGES_IMAGE_H_
#define PICKET_SANDBOX_LAUNCHER_IMAGES_IMAGE_H_

#include <string>
#include <vector>

#include "audit/trail/retention.h"
#include "base/files.h"
#include "base/json.h"
#include "base/status.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/supervisor/reporter.h"

namespace picket {

struct Image {
  // For the trail's first record.
  Json Describe() const;

  // A path to its files that needs no rights to the folders above them.
  std::string root() const { return PathOfFd(tree.get()); }

  std::string reference;
  Fd tree;  // its files, as a detached mount
  // These are empty for a root folder, which is used as it is.
  std::string digest;  // of its manifest, or else its ID
  std::string id;      // the digest of its configuration, which has those of its layers
  std::vector<std::string> environment;
  std::string cached;  // its folder in the cache
  Fd lock;             // keeps it there
};

// `reference` is an absolute path, with any `:TAG`, or else a registry's.
absl::StatusOr<Image> ObtainImage(const std::string& reference, const Caller& caller,
                                  const Retention& retention, Reporter& reporter);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_IMAGES_IMAGE_H_
