// The kernel removes a mount when the host replaces or deletes the file under it, as an editor does
// on each save. This notices, and puts the mount back.
#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_FENCE_WATCH_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_FENCE_WATCH_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/status.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// Where the host keeps a sandbox's files: a mount namespace, and the sandbox's root in it.
struct MountedRoot {
  static absl::StatusOr<MountedRoot> Of(pid_t process, const std::string& below_its_root = "");

  Fd mount_namespace;
  Fd folder;
};

// The mount plan's fences on files of the host's, and its read-only mounts inside writable ones.
std::vector<Fence> FencesThatTheHostCanRemove(const MountPlan& mount_plan);

class FenceWatch {
 public:
  // Also puts back any that the host has removed since the root was built.
  static absl::StatusOr<std::unique_ptr<FenceWatch>> Create(std::vector<Fence> fences,
                                                            MountedRoot root);

  // Readable when something has changed in a folder that holds a fence.
  int fd() const { return changes_.get(); }
  std::vector<int> Fds() const { return {fd(), root_.mount_namespace.get(), root_.folder.get()}; }

  // Consumes those changes. Returns whether one named a fence, or a folder above one.
  bool TakeChanges();

  // Call it with the sandbox frozen. `processes` are the workload's, which may have copied the
  // namespace. Returns the protected paths that the host no longer has, and so cannot be mounted
  // on.
  absl::StatusOr<std::set<std::string>> Restore(const std::vector<pid_t>& processes);

 private:
  FenceWatch(std::vector<Fence> fences, MountedRoot root)
      : fences_(std::move(fences)), root_(std::move(root)) {}
  absl::Status WatchFolders();
  absl::Status RestoreIn(const MountedRoot& root, std::set<std::string>& absent) const;

  std::vector<Fence> fences_;
  MountedRoot root_;
  Fd changes_;
  std::set<std::string> paths_;         // of the fences, and of every folder above them
  std::map<int, std::string> folders_;  // by inotify's number
  std::set<std::string> changed_;       // since the last Restore
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_FENCE_WATCH_H_
