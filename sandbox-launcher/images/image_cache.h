// Unpacked images, kept by their digests within a size and an age.
#ifndef PICKET_SANDBOX_LAUNCHER_IMAGES_IMAGE_CACHE_H_
#define PICKET_SANDBOX_LAUNCHER_IMAGES_IMAGE_CACHE_H_

#include <optional>
#include <string>
#include <utility>

#include "audit/trail/retention.h"
#include "base/fd.h"
#include "sandbox-launcher/images/manifest.h"

namespace picket {

// A folder for work in progress. It is removed with this object, or after a crash by a later run.
class StagingFolder {
 public:
  static absl::StatusOr<StagingFolder> Create(const std::string& cache);
  StagingFolder(StagingFolder&&) = default;
  ~StagingFolder();

  const std::string& path() const { return path_; }

 private:
  StagingFolder() = default;

  std::string path_;
  Fd lock_;
};

class ImageCache {
 public:
  // The images of an `owner` serve nobody else, who could otherwise get one by knowing its digest.
  ImageCache(std::string folder, std::optional<uid_t> owner)
      : folder_(std::move(folder)), owner_(owner) {}

  // It holds the image's files as `root`, and only root may enter it.
  std::string FolderOf(const std::string& id) const;
  // Notes that the image is in use, and returns a lock that keeps it from being pruned. Fails with
  // NotFound.
  absl::StatusOr<Fd> Use(const std::string& id) const;
  absl::StatusOr<StagingFolder> Stage() const { return StagingFolder::Create(folder_); }
  // Unpacks the layers. The image appears by one rename, so an interrupted run leaves no half of
  // it. Returns as Use does.
  absl::StatusOr<Fd> Add(const ImageStore& store, const Manifest& manifest) const;

  // Deletes the images that are not in use and have not been for the age. With `measures`, also
  // the least recently used, until the rest fit the size.
  void Prune(const Retention& retention, bool measures) const;

 private:
  std::string folder_;
  std::optional<uid_t> owner_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_IMAGES_IMAGE_CACHE_H_
