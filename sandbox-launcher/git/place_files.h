// The content of a place of git's, which is small enough to be held in memory.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_PLACE_FILES_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_PLACE_FILES_H_

#include <sys/types.h>

#include <map>
#include <string>

#include "base/fd.h"
#include "base/status.h"

namespace picket {

struct PlaceFile {
  bool operator==(const PlaceFile&) const = default;

  mode_t mode = 0;      // 0 where there is nothing
  std::string content;  // or a link's target
  // It is too large, or cannot be read. Its content then only tells one state of it from another.
  bool is_opaque = false;
};

// By whole path, so that a folder comes before what is in it.
using PlaceFiles = std::map<std::string, PlaceFile>;

PlaceFile FileAt(const PlaceFiles& files, const std::string& path);

// What is at or below `path`, in the tree whose root is `root`. No link is followed.
PlaceFiles ReadPlace(const Fd& root, const std::string& path);

// Makes the folders on its way too. `in_place` keeps the file that is there, for the sake of a
// mount.
absl::Status WritePlaceFile(const Fd& root, const std::string& path, const PlaceFile& file,
                            bool in_place = false);

// A change that was kept from the host, and waits for `picket apply`.
struct HeldChange {
  std::string path;
  PlaceFile base;
  PlaceFile workload;
  std::string detail;  // such as the keys that differ
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_PLACE_FILES_H_
