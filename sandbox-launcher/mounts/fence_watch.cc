#include "sandbox-launcher/mounts/fence_watch.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/child.h"
#include "base/files.h"
#include "sandbox-launcher/mounts/fences.h"
#include "sandbox-launcher/mounts/host_mount.h"

namespace picket {

namespace {

ino_t InodeOf(const Fd& file) {
  struct stat info{};
  fstat(file.get(), &info);
  return info.st_ino;
}

absl::StatusOr<Fd> OpenInRoot(const MountedRoot& root, const std::string& path) {
  return OpenWithoutLinks(root.folder.get(), "." + path, O_PATH | O_NOFOLLOW);
}

}  // namespace

absl::StatusOr<MountedRoot> MountedRoot::Of(pid_t process, const std::string& below_its_root) {
  MountedRoot root;
  ASSIGN_OR_RETURN(root.mount_namespace,
                   Open(absl::StrCat("/proc/", process, "/ns/mnt"), O_RDONLY));
  ASSIGN_OR_RETURN(root.folder,
                   Open(absl::StrCat("/proc/", process, "/root", below_its_root), O_PATH));
  return root;
}

std::vector<Fence> FencesThatTheHostCanRemove(const MountPlan& mount_plan) {
  std::vector<Fence> fences;
  for (const PlannedMount& mount : mount_plan.mounts) {
    const PlannedMount* outer = mount_plan.MountOf(ParentOf(mount.path));
    if (mount.type == PlannedMount::Type::kHost && !mount.writable && outer != nullptr &&
        outer->writable && outer->tree.valid())
      fences.push_back({Fence::Type::kReadOnly, mount.path});
  }
  std::ranges::copy_if(
      mount_plan.fences, std::back_inserter(fences), [&mount_plan](const Fence& fence) {
        const PlannedMount* outer = mount_plan.MountOf(ParentOf(fence.path));
        return outer != nullptr ? outer->tree.valid() : mount_plan.Shows(ParentOf(fence.path));
      });
  return fences;
}

absl::StatusOr<std::unique_ptr<FenceWatch>> FenceWatch::Create(std::vector<Fence> fences,
                                                               MountedRoot root) {
  std::unique_ptr<FenceWatch> watch(new FenceWatch(std::move(fences), std::move(root)));
  ASSIGN_OR_RETURN(
      watch->changes_,
      Own(inotify_init1(IN_CLOEXEC | IN_NONBLOCK),
          "cannot watch the protected files (is fs.inotify.max_user_instances used up?)"));
  for (const Fence& fence : watch->fences_) {
    for (std::string path = fence.path; path != "/"; path = ParentOf(path))
      watch->paths_.insert(path);
  }
  ASSIGN_OR_RETURN(const std::set<std::string> absent, watch->Restore({}));
  if (!absent.empty()) return Error("cannot protect ", *absent.begin(), ", which has just gone");
  return watch;
}

// A folder that is absent gets its watch once the folder above has reported its return.
absl::Status FenceWatch::WatchFolders() {
  std::set<std::string> parents;
  for (const std::string& path : paths_) parents.insert(ParentOf(path));
  for (const std::string& parent : parents) {
    const absl::StatusOr<Fd> folder = OpenInRoot(root_, parent);
    if (!folder.ok()) continue;
    const int number =
        inotify_add_watch(fd(), PathOfFd(folder->get()).c_str(), IN_CREATE | IN_DELETE | IN_MOVE);
    RETURN_IF_ERROR(Check(number, "cannot watch ", parent));
    folders_[number] = parent;
  }
  return absl::OkStatus();
}

bool FenceWatch::TakeChanges() {
  alignas(inotify_event) std::array<char, 16 << 10> buffer;
  const ssize_t size = read(fd(), buffer.data(), buffer.size());
  for (ssize_t at = 0; at < size;) {
    const auto& change = *reinterpret_cast<const inotify_event*>(buffer.data() + at);
    at += static_cast<ssize_t>(sizeof(change) + change.len);
    if ((change.mask & IN_Q_OVERFLOW) != 0) changed_ = paths_;
    if (change.len == 0) continue;
    if (std::string path = AbsolutePath(change.name, folders_[change.wd]); paths_.contains(path))
      changed_.insert(std::move(path));
  }
  return !changed_.empty();
}

absl::Status FenceWatch::RestoreIn(const MountedRoot& root, std::set<std::string>& absent) const {
  std::vector<Fence> missing;
  for (const Fence& fence : fences_) {
    const absl::StatusOr<Fd> place = OpenInRoot(root, fence.path);
    if (!place.ok()) {
      // An absent decoy hides nothing, and what is below an absent folder is a fence of its own.
      const bool guards = fence.type == Fence::Type::kReadOnly ||
                          fence.type == Fence::Type::kLink || fence.type == Fence::Type::kCopy;
      if (guards && (fence.git_folder.empty() || OpenInRoot(root, fence.git_folder).ok()))
        absent.insert(fence.path);
    } else if (fence.type == Fence::Type::kPinned
                   ? std::ranges::any_of(changed_, std::bind_front(IsWithin, fence.path))
                   : !IsMountPoint(*place)) {
      missing.push_back(fence);
    }
  }
  if (missing.empty()) return absl::OkStatus();
  return RunInChild([&] {
    if (setns(root.mount_namespace.get(), CLONE_NEWNS) != 0 || fchdir(root.folder.get()) != 0)
      return ErrnoError("cannot enter the sandbox's mounts");
    return RebuildFences(missing);
  });
}

absl::StatusOr<std::set<std::string>> FenceWatch::Restore(const std::vector<pid_t>& processes) {
  RETURN_IF_ERROR(WatchFolders());
  std::set<std::string> absent;
  RETURN_IF_ERROR(RestoreIn(root_, absent));
  std::set<ino_t> namespaces = {InodeOf(root_.mount_namespace)};
  for (const pid_t process : processes) {
    const absl::StatusOr<MountedRoot> copy = MountedRoot::Of(process);
    if (!copy.ok() || !namespaces.insert(InodeOf(copy->mount_namespace)).second) continue;
    // The process may have changed its root, so the namespace's own is looked up from inside.
    RETURN_IF_ERROR(RunInChild([&]() -> absl::Status {
      MountedRoot top{Fd(dup(copy->mount_namespace.get()))};
      RETURN_IF_ERROR(Check(setns(top.mount_namespace.get(), CLONE_NEWNS), "cannot enter mounts"));
      ASSIGN_OR_RETURN(top.folder, Open("/", O_PATH));
      return RestoreIn(top, absent);
    }));
  }
  changed_.clear();
  return absent;
}

}  // namespace picket
