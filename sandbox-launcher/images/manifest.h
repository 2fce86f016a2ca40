// Finds an image in an OCI layout, or in an archive of one or of `docker save`.
#ifndef PICKET_SANDBOX_LAUNCHER_IMAGES_MANIFEST_H_
#define PICKET_SANDBOX_LAUNCHER_IMAGES_MANIFEST_H_

#include <string>
#include <vector>

#include "base/archive.h"
#include "base/fd.h"

namespace picket {

// A folder or a tar file.
class ImageStore {
 public:
  static absl::StatusOr<ImageStore> At(const std::string& path);
  // Never leaves the store. Fails with NotFound.
  absl::StatusOr<ByteSource> Open(const std::string& name) const;

 private:
  std::string path_;
  Fd top_;
  bool is_folder_ = false;
};

struct Layer {
  std::string name;            // in the store
  std::string content_digest;  // of its tar, not compressed
};

struct Manifest {
  std::string digest;
  std::string id;
  std::vector<Layer> layers;
  std::vector<std::string> environment;
};

// `tag` may be empty where the store has one image.
absl::StatusOr<Manifest> ReadManifest(const ImageStore& store, const std::string& tag);
// Leaves the layers without their names.
absl::StatusOr<Manifest> ReadConfiguration(const std::string& text);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_IMAGES_MANIFEST_H_
