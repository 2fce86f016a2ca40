#include "sandbox-launcher/supervisor/disk_watch.h"

#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/event_loop.h"
#include "base/files.h"
#include "base/walk.h"
#include "sandbox-launcher/mounts/host_mount.h"

namespace picket {

struct DiskWatch::Usage {
  void Add(const struct stat& info) {
    const bool may_repeat = info.st_nlink != 1 && !S_ISDIR(info.st_mode);
    // Even an empty file takes an inode.
    if (!may_repeat || counted.emplace(info.st_dev, info.st_ino).second)
      bytes += std::max<int64_t>(info.st_blocks, 1) * S_BLKSIZE;
    largest = std::max<int64_t>(largest, info.st_size);
  }

  int64_t bytes = 0;
  int64_t largest = 0;
  absl::Status status;
  std::set<std::pair<dev_t, ino_t>> counted;
};

absl::StatusOr<std::unique_ptr<DiskWatch>> DiskWatch::Start(const MountPlan& mount_plan,
                                                            const Cgroup& cgroup, const Fd& root,
                                                            int64_t limit) {
  std::unique_ptr<DiskWatch> watch(new DiskWatch(mount_plan, cgroup, limit));
  for (const PlannedMount& mount : mount_plan.mounts) {
    if (!mount.writable || !(root.valid() || mount.tree.valid())) continue;
    ASSIGN_OR_RETURN(watch->tops_[mount.path],
                     root.valid() ? OpenWithoutLinks(root.get(), "." + mount.path, O_PATH)
                                  : Open(PathOfFd(mount.tree.get()), O_PATH));
    if (struct stat info{}; fstat(watch->tops_[mount.path].get(), &info) == 0)
      watch->devices_.insert(info.st_dev);
  }
  const Usage usage = watch->MeasureFolders();
  if (!usage.status.ok()) return Error("cannot keep the disk limit: ", usage.status.message());
  watch->at_start_ = usage.bytes;
  rlimit inherited{};
  getrlimit(RLIMIT_FSIZE, &inherited);
  watch->largest_file_ = std::min<uint64_t>(
      2 * static_cast<uint64_t>(limit) + usage.largest + (1 << 20), inherited.rlim_cur);
  return watch;
}

std::vector<int> DiskWatch::Fds() const {
  std::vector<int> fds;
  fds.reserve(tops_.size());
  for (const auto& [path, folder] : tops_) fds.push_back(folder.get());
  return fds;
}

DiskWatch::Usage DiskWatch::MeasureFolders() const {
  Usage usage;
  std::set<std::string> mounts;
  for (const PlannedMount& mount : mount_plan_.mounts) mounts.insert(mount.path);
  for (const auto& [top, folder] : tops_) {
    if (struct stat info{}; fstat(folder.get(), &info) == 0) usage.Add(info);
    usage.status.Update(
        WalkTree(folder.get(), [&](const std::string& path, const struct stat& info) {
          if (mounts.contains(absl::StrCat(top, "/", path))) return false;
          usage.Add(info);
          return true;
        }));
  }
  return usage;
}

int64_t DiskWatch::Measure() const {
  Usage usage = MeasureFolders();
  // What cannot be measured must not help the workload.
  if (!usage.status.ok()) return INT64_MAX;
  // A deleted file keeps its space while it is open or mapped.
  for (const pid_t member : cgroup_.Members()) {
    for (const char* kind : {"/fd/", "/map_files/"}) {
      const std::string folder = absl::StrCat("/proc/", member, kind);
      for (const std::string& name : ListFolder(folder)) {
        struct stat info{};
        if (stat((folder + name).c_str(), &info) == 0 && S_ISREG(info.st_mode) &&
            info.st_nlink == 0 && devices_.contains(info.st_dev))
          usage.Add(info);
      }
    }
  }
  return usage.bytes;
}

int64_t DiskWatch::UsedOnDisks() const {
  int64_t used = 0;
  for (const auto& [top, folder] : tops_) {
    if (struct statvfs disk{}; fstatvfs(folder.get(), &disk) == 0)
      used += static_cast<int64_t>((disk.f_blocks - disk.f_bfree) * disk.f_frsize);
  }
  return used;
}

// A walk can be slow, so it waits until the disks have grown by what is left. Others may free space
// meanwhile, so it also comes at intervals.
bool DiskWatch::AwaitPassing(const std::stop_token& stop) const {
  int64_t threshold = 0;
  for (absl::Duration next_walk; !stop.stop_requested(); absl::SleepFor(absl::Milliseconds(10))) {
    const int64_t used = UsedOnDisks();
    const absl::Duration start = MonotonicNow();
    if (used <= threshold && start < next_walk) continue;
    const int64_t grown = Measure() - at_start_;
    if (grown > limit_) return true;
    threshold = used + limit_ - grown;
    next_walk = start + std::max(absl::Seconds(1), 20 * (MonotonicNow() - start));
  }
  return false;
}

}  // namespace picket
