// A disk that a test can fill.
#ifndef PICKET_TESTS_E2E_SMALL_DISK_H_
#define PICKET_TESTS_E2E_SMALL_DISK_H_

#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#include <filesystem>
#include <string>

#include "base/files.h"
#include "tests/support/scratch.h"

namespace picket {

// Covers a folder, for this process and those that it starts from now on.
class SmallDisk {
 public:
  explicit SmallDisk(std::string folder) : folder_(std::move(folder)) {
    if (unshare(CLONE_NEWNS) != 0 ||
        mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("tmpfs", folder_.c_str(), "tmpfs", 0, "size=32m,mode=755") != 0)
      throw std::runtime_error("cannot mount a tmpfs on " + folder_);
  }
  ~SmallDisk() { umount2(folder_.c_str(), MNT_DETACH); }

  void Fill(off_t leave = 0) const {
    struct statvfs disk{};
    statvfs(folder_.c_str(), &disk);
    const Fd file = Must(Open(folder_ + "/filler", O_WRONLY | O_CREAT, 0600));
    const auto room = static_cast<off_t>(disk.f_bavail * disk.f_frsize);
    WriteAll(file.get(), std::string(room - leave, 'x')).IgnoreError();
  }
  void Free() const { std::filesystem::remove(folder_ + "/filler"); }

 private:
  std::string folder_;
};

}  // namespace picket

#endif  // PICKET_TESTS_E2E_SMALL_DISK_H_
