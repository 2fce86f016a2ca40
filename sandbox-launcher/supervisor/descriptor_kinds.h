// Small questions about descriptors.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_DESCRIPTOR_KINDS_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_DESCRIPTOR_KINDS_H_

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "base/fd.h"

namespace picket {

// All zero for one that is not open.
inline struct stat StatusOf(int fd) {
  struct stat info{};
  fstat(fd, &info);
  return info;
}

inline bool IsSameFile(int a, int b) {
  return StatusOf(a).st_dev == StatusOf(b).st_dev && StatusOf(a).st_ino == StatusOf(b).st_ino;
}

inline bool IsNullDevice(int fd) {
  const struct stat info = StatusOf(fd);
  return S_ISCHR(info.st_mode) && info.st_rdev == makedev(1, 3);
}

inline bool IsAnonymousPipe(int fd) {
  struct statfs info{};
  return fstatfs(fd, &info) == 0 && info.f_type == PIPEFS_MAGIC;
}

// O_RDONLY, O_WRONLY or O_RDWR.
inline int AccessModeOf(int fd) { return fcntl(fd, F_GETFL) & O_ACCMODE; }

inline Fd Duplicate(int fd) { return Fd(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)); }

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_DESCRIPTOR_KINDS_H_
