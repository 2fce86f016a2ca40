#include "sandbox-launcher/origins/sandbox_files.h"

#include <dirent.h>

#include <memory>

#include "base/files.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {
namespace {

std::optional<struct statx> StatxOf(const Fd& file) {
  struct statx info{};
  if (statx(file.get(), "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_MNT_ID, &info) != 0)
    return std::nullopt;
  return info;
}

}  // namespace

uint8_t OriginOfMount(const PlannedMount& mount, const Anchors& anchors) {
  if (mount.type == PlannedMount::Type::kPrivate) return PK_FROM_SANDBOX;
  const bool is_kept = mount.type == PlannedMount::Type::kOwn && mount.writable &&
                       IsWithin(mount.path, anchors.home);
  return is_kept ? PK_FROM_KEPT : 0;
}

bool IsSameState(const struct statx& one, const struct statx& other) {
  return one.stx_ino == other.stx_ino && one.stx_size == other.stx_size &&
         one.stx_ctime.tv_sec == other.stx_ctime.tv_sec &&
         one.stx_ctime.tv_nsec == other.stx_ctime.tv_nsec;
}

SandboxFiles::SandboxFiles(Fd root, const MountPlan& mount_plan, const CommittedFiles& committed)
    : root_(std::move(root)), mount_plan_(mount_plan), committed_(committed) {}

Fd SandboxFiles::Open(const std::string& path, int flags) const {
  const UserRights rights(mount_plan_);
  return OpenResolving(root_.get(), path, flags, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
}

std::optional<struct statx> SandboxFiles::Stat(const std::string& path) const {
  return StatxOf(Open(path, O_PATH));
}

std::optional<SandboxFiles::Examined> SandboxFiles::Examine(const std::string& path) const {
  const std::optional<struct statx> before = Stat(path);
  if (!before) return std::nullopt;
  Examined examined{*before};
  if (!S_ISREG(before->stx_mode) || committed_.blobs.empty()) return examined;
  const Fd file = Open(path, O_RDONLY | O_NONBLOCK);
  if (!committed_.HasContentOf(file)) return examined;
  const std::optional<struct statx> after = StatxOf(file);
  examined.is_committed = after && IsSameState(*before, *after);
  return examined;
}

std::map<std::string, bool> SandboxFiles::List(const std::string& folder) const {
  std::map<std::string, bool> names;
  Fd opened = Open(folder, O_RDONLY | O_DIRECTORY);
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(fdopendir(opened.get()), closedir);
  if (!entries) return names;
  const int fd = opened.Release();
  while (const dirent* entry = readdir(entries.get())) {
    const std::string name = entry->d_name;
    mode_t type = DTTOIF(entry->d_type);
    if (struct stat info{}; type == 0 && fstatat(fd, name.c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0)
      type = info.st_mode;
    if (name != "." && name != ".." && (S_ISDIR(type) || S_ISREG(type)))
      names[name] = S_ISDIR(type);
  }
  return names;
}

}  // namespace picket
