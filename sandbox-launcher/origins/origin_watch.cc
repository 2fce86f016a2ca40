#include "sandbox-launcher/origins/origin_watch.h"

#include <sys/inotify.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"

namespace picket {
namespace {

// A workload decides how many there are.
constexpr size_t kMostKnownPaths = 8192;
constexpr size_t kMostWatchedFolders = 1024;
constexpr size_t kMostClosedFiles = 256;

}  // namespace

OriginWatch::OriginWatch(Parts parts) : parts_(std::move(parts)) {
  // Other mounts are mostly toolchains, which are large and hold no logins further down.
  constexpr int kDepthInOtherMounts = 3;
  const MountPlan& mount_plan = parts_.files.mount_plan();
  for (const std::string& path : parts_.files.committed().files) Examine(path);
  if (parts_.guarded.NeedsClosing()) {
    WatchFolder(mount_plan.anchors.workspace);
    unsearched_.push_back({mount_plan.anchors.workspace, INT_MAX});
    for (const PlannedMount& mount : mount_plan.mounts) {
      if (mount.type != PlannedMount::Type::kHost || mount.path == mount_plan.anchors.workspace)
        continue;
      if (parts_.guarded.HasKeyName(mount.path)) Examine(mount.path);
      unsearched_.push_back({mount.path, kDepthInOtherMounts});
    }
    SearchSome();
  }
  CloseFound();
  has_started_ = true;
}

// Breadth first, in slices of about a millisecond.
void OriginWatch::SearchSome() {
  constexpr size_t kNamesInSlice = 1000;
  constexpr size_t kCostOfFolder = 15;
  constexpr size_t kMostNames = 2'000'000;
  const size_t end = std::min(searched_names_ + kNamesInSlice, kMostNames);
  while (!unsearched_.empty() && searched_names_ < end) {
    const Folder folder = std::move(unsearched_.front());
    unsearched_.pop_front();
    searched_names_ += kCostOfFolder;
    const bool folder_has_key = parts_.guarded.HasKeyName(folder.path);
    for (const auto& [name, is_folder] : parts_.files.List(folder.path)) {
      searched_names_++;
      const bool has_key = folder_has_key || parts_.guarded.HasKeyName(name);
      if (!is_folder && !has_key) continue;
      std::string path = absl::StrCat(folder.path, "/", name);
      if (!is_folder) {
        Examine(path);
      } else if (has_key) {
        unsearched_.push_front({std::move(path), folder.depth});
      } else if (folder.depth > 1 && name != ".git") {
        unsearched_.push_back({std::move(path), folder.depth - 1});
      }
    }
  }
  CloseFound();
  if (!unsearched_.empty() && searched_names_ < kMostNames)
    parts_.loop.After(absl::Milliseconds(1), [this] { SearchSome(); });
}

// Without a watch, a file that the host changes stays without an origin, and the rules hold for it.
void OriginWatch::WatchFolder(const std::string& path) {
  constexpr uint32_t kChanges = IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_ATTRIB | IN_ONLYDIR;
  if (!changes_.valid()) {
    changes_ = Fd(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    if (changes_.valid())
      parts_.loop.Watch(changes_.get(), [this] { TakeChanges(); }).IgnoreError();
  }
  if (watched_.size() >= kMostWatchedFolders) return;
  const auto watch = [&](const Fd& folder) {
    const int number = inotify_add_watch(changes_.get(), PathOfFd(folder.get()).c_str(), kChanges);
    if (number >= 0) watched_[number] = path;
    return number;
  };
  const int inside = watch(parts_.files.Open(path, O_PATH));
  // These are one folder, unless the workspace is under review.
  const int on_host = watch(OpenWithoutLinks(AT_FDCWD, path, O_PATH).value_or(Fd()));
  if (inside >= 0 && on_host >= 0 && on_host != inside) below_overlay_.insert(on_host);
}

void OriginWatch::WatchFoldersAbove(const std::string& path) {
  const PlannedMount* mount = parts_.files.mount_plan().MountOf(path);
  if (mount == nullptr || known_.size() >= kMostKnownPaths) return;
  for (std::string below = path; known_.insert(below).second && below != mount->path;) {
    below = ParentOf(below);
    if (!known_.contains(below)) WatchFolder(below);
  }
}

void OriginWatch::TakeChanges() {
  alignas(inotify_event) std::array<char, 16 << 10> buffer;
  const ssize_t size = read(changes_.get(), buffer.data(), buffer.size());
  std::set<std::string> changed;
  for (ssize_t at = 0; at < size;) {
    const auto& change = *reinterpret_cast<const inotify_event*>(buffer.data() + at);
    at += static_cast<ssize_t>(sizeof(change) + change.len);
    if ((change.mask & IN_Q_OVERFLOW) != 0) changed = known_;
    if ((change.mask & IN_IGNORED) != 0) watched_.erase(change.wd);
    const auto folder = watched_.find(change.wd);
    if (change.len == 0 || folder == watched_.end()) continue;
    const std::string path = AbsolutePath(change.name, folder->second);
    if (!known_.contains(path) && !parts_.guarded.HasKeyName(path)) continue;
    if (below_overlay_.contains(change.wd)) {
      OnHostChangeBelowOverlay(path);
    } else {
      changed.insert(path);
    }
  }
  for (const std::string& path : changed) Examine(path);
  CloseFound();
}

// An overlay goes on showing the sensor the file's old times, and reads its new content.
void OriginWatch::OnHostChangeBelowOverlay(const std::string& path) {
  const auto file = parts_.files.Examine(path);
  if (file && parts_.stamps != nullptr && parts_.stamps->Has(file->info)) {
    if (file->is_committed || S_ISDIR(file->info.stx_mode)) return;
    parts_.stamps->Forget(file->info);
  }
  Examine(path);
}

void OriginWatch::ExamineFolder(const std::string& path) {
  if (!known_.contains(path) && !parts_.guarded.IsGuardedFolder(path)) return;
  WatchFoldersAbove(path);
  WatchFolder(path);
  for (const auto& [name, is_folder] : parts_.files.List(path)) {
    const std::string inner = AbsolutePath(name, path);
    if (known_.contains(inner) || parts_.guarded.HasKeyName(inner)) Examine(inner);
  }
  if (parts_.stamps != nullptr && parts_.guarded.IsGuardedFolder(path))
    parts_.stamps->UpdateFolder(path);
}

void OriginWatch::Examine(const std::string& path) {
  // Time for the sensor to stamp a change that the workload is in the middle of.
  constexpr absl::Duration kSettling = absl::Milliseconds(20);
  const std::optional<struct statx> info = parts_.files.Stat(path);
  if (info && S_ISDIR(info->stx_mode)) return ExamineFolder(path);
  if (!known_.contains(path) && !parts_.guarded.IsGuardedFile(path) &&
      !std::ranges::binary_search(parts_.files.committed().files, path))
    return;
  WatchFoldersAbove(path);
  const auto file = parts_.files.Examine(path);
  const bool is_closed = file && file->info.stx_mode == S_IFREG && file->info.stx_size == 0;
  if (!file || !S_ISREG(file->info.stx_mode) || is_closed) return;
  uint8_t origin = file->is_committed ? PK_FROM_COMMIT : 0;
  if (parts_.stamps != nullptr) origin = parts_.stamps->Update(*file);
  if (origin != 0) return;
  const statx_timestamp changed = file->info.stx_ctime;
  if (!has_started_ || changed.tv_sec * 1'000'000'000 + changed.tv_nsec < start_)
    return OnForeignFile(path);
  // Without stamps there is no telling who changed it, unless the workload could not have.
  if (parts_.stamps == nullptr && !closed_.contains(path)) return;
  parts_.loop.After(kSettling, [this, path, before = file->info] {
    const auto now = parts_.files.Examine(path);
    if (!now || !IsSameState(before, now->info) ||
        (parts_.stamps != nullptr && parts_.stamps->Update(*now) != 0))
      return;
    OnForeignFile(path);
    CloseFound();
  });
}

void OriginWatch::OnForeignFile(const std::string& path) {
  for (std::string above = ParentOf(path); parts_.stamps != nullptr && known_.contains(above);
       above = ParentOf(above)) {
    if (const std::optional<struct statx> info = parts_.files.Stat(above))
      parts_.stamps->Forget(*info);
  }
  if (!parts_.guarded.Denies(path, 0) ||
      (closed_.size() >= kMostClosedFiles && !closed_.contains(path)))
    return;
  closed_.insert(path);
  if (std::ranges::count(to_close_, path) == 0) to_close_.push_back(path);
}

void OriginWatch::CloseFound() {
  if (!to_close_.empty()) parts_.close(std::exchange(to_close_, {}));
}

}  // namespace picket
