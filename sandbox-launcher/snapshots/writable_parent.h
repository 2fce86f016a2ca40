#ifndef PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_WRITABLE_PARENT_H_
#define PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_WRITABLE_PARENT_H_

#include <sys/stat.h>

#include <utility>

#include "base/fd.h"
#include "base/files.h"

namespace picket {

// The folder of a path. While this exists its owner can write there, whatever its mode.
class WritableParent {
 public:
  explicit WritableParent(Fd folder) : folder_(std::move(folder)) {
    fstat(folder_.get(), &info_);
    opened_ = (info_.st_mode & S_IWUSR) == 0 && SetMode(info_.st_mode | S_IWUSR);
  }
  WritableParent(const WritableParent&) = delete;
  ~WritableParent() {
    if (opened_) SetMode(info_.st_mode);
  }

  int fd() const { return folder_.get(); }
  const struct stat& info() const { return info_; }

 private:
  bool SetMode(mode_t mode) const { return chmod(PathOfFd(fd()).c_str(), mode & 07777) == 0; }

  Fd folder_;
  struct stat info_{};
  bool opened_ = false;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SNAPSHOTS_WRITABLE_PARENT_H_
