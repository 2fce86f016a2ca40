#include "sandbox-launcher/git/placeholders.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <functional>
#include <ranges>
#include <string>
#include <utility>

#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/snapshots/live_files.h"

namespace picket {

namespace {

// As its modification time. Writing to one ends its being a placeholder, and one that a killed run
// has left is still known for one.
constexpr timespec kPlaceholderTime{1, 0};

bool IsPlaceholder(const FileVersion& version) {
  return version.stamp.modified_ns == 1'000'000'000 &&
         (version.is_folder() || (S_ISREG(version.mode) && version.stamp.size == 0));
}

absl::Status MakePlaceholder(const std::string& path, bool is_folder) {
  if (!Examine(ParentOf(path)).exists()) RETURN_IF_ERROR(MakePlaceholder(ParentOf(path), true));
  const bool is_in_placeholder = IsPlaceholder(Examine(ParentOf(path)));
  ASSIGN_OR_RETURN(const Fd folder,
                   OpenWithoutLinks(AT_FDCWD, ParentOf(path), O_RDONLY | O_DIRECTORY));
  const std::string name = NameOf(path);
  RETURN_IF_ERROR(Check(is_folder ? mkdirat(folder.get(), name.c_str(), 0777)
                                  : mknodat(folder.get(), name.c_str(), S_IFREG | 0666, 0),
                        "cannot make ", path));
  const std::array times = {kPlaceholderTime, kPlaceholderTime};
  utimensat(folder.get(), name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
  if (is_in_placeholder) futimens(folder.get(), times.data());
  // Only root can, and only root needs to.
  if (struct stat owner{}; fstat(folder.get(), &owner) == 0)
    std::ignore =
        fchownat(folder.get(), name.c_str(), owner.st_uid, owner.st_gid, AT_SYMLINK_NOFOLLOW);
  return absl::OkStatus();
}

}  // namespace

absl::Status Placeholders::Ensure(const std::string& path, bool is_folder) {
  // Another run may remove its own before this one has the lock.
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (!Examine(path).exists()) {
      const absl::Status made = MakePlaceholder(path, is_folder);
      if (!made.ok() && !absl::IsAlreadyExists(made)) return made;
    }
    for (std::string own = path; IsPlaceholder(Examine(own)); own = ParentOf(own)) {
      if (absl::StatusOr<Fd> lock = OpenWithoutLinks(AT_FDCWD, own, O_RDONLY); lock.ok()) {
        flock(lock->get(), LOCK_SH);
        held_[own] = *std::move(lock);
      }
    }
    if (Examine(path).exists()) return absl::OkStatus();
  }
  return Error("cannot make ", path);
}

void Placeholders::RemoveAll(const std::function<std::string(const std::string&)>& moved) {
  for (const auto& [old_path, lock] : held_ | std::views::reverse) {
    const std::string path = moved(old_path);
    const FileVersion version = Examine(path);
    struct stat own{};
    if (fstat(lock.get(), &own) != 0 || own.st_ino != version.stamp.inode ||
        (!version.is_folder() && !IsPlaceholder(version)) ||
        flock(lock.get(), LOCK_EX | LOCK_NB) != 0)
      continue;
    if (const absl::StatusOr<Fd> folder = OpenWithoutLinks(AT_FDCWD, ParentOf(path), O_PATH);
        folder.ok())
      unlinkat(folder->get(), NameOf(path).c_str(), version.is_folder() ? AT_REMOVEDIR : 0);
  }
  held_.clear();
}

}  // namespace picket
