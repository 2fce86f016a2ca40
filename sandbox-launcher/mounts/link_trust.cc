#include "sandbox-launcher/mounts/link_trust.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "audit/trail/node_key.h"
#include "base/files.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

std::string NotesFolder(const Caller& caller) { return caller.state.path() + "/links"; }

bool HasNote(const Caller& caller, const std::string& name) {
  return access(absl::StrCat(NotesFolder(caller), "/", name).c_str(), F_OK) == 0;
}

absl::Status AddNote(const Caller& caller, const std::string& name) {
  if (HasNote(caller, name)) return absl::OkStatus();
  const RootRights root;
  // `diff` looks for notes without root.
  RETURN_IF_ERROR(MakeFolder(NotesFolder(caller), 0711));
  return Open(absl::StrCat(NotesFolder(caller), "/", name), O_WRONLY | O_CREAT, 0600).status();
}

// Where the file system has birth times, the name stays with a folder that moves, and a new folder
// at the same path has another.
std::string WritableNote(const std::string& path) {
  struct statx info{};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &info) != 0 ||
      (info.stx_mask & STATX_BTIME) == 0)
    return "writable-" + Sha256(path);
  return absl::StrCat("writable-", info.stx_ino, "-", info.stx_btime.tv_sec, ".",
                      info.stx_btime.tv_nsec);
}

bool WasWritable(const Caller& caller, const std::string& path) {
  return path != "/" &&
         (HasNote(caller, WritableNote(path)) || WasWritable(caller, ParentOf(path)));
}

// Unpacking or copying a file sets its time of modification to some other moment.
bool WasWrittenInPlace(const std::string& path) {
  struct statx info{};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &info) !=
      0)
    return false;
  const statx_timestamp made = (info.stx_mask & STATX_BTIME) != 0 ? info.stx_btime : info.stx_ctime;
  return info.stx_mtime.tv_sec >= made.tv_sec - 1 && info.stx_mtime.tv_sec <= info.stx_ctime.tv_sec;
}

}  // namespace

absl::Status NoteWritableMounts(const Caller& caller, const MountPlan& mount_plan) {
  for (const PlannedMount& mount : mount_plan.mounts) {
    if (mount.type == PlannedMount::Type::kHost && mount.writable)
      RETURN_IF_ERROR(AddNote(caller, WritableNote(mount.path)));
  }
  return absl::OkStatus();
}

bool IsUsersLink(const Caller& caller, const std::string& source, const HostPath& target) {
  const std::string note = "link-" + Sha256(absl::StrCat(source.size(), source, target.real));
  if (HasNote(caller, note)) return true;
  if (WasWritable(caller, source) || std::ranges::any_of(target.links, [&caller](const auto& link) {
        return WasWritable(caller, link.first);
      }))
    return false;
  // Without the note, the link is only distrusted once a workload has had its folder.
  AddNote(caller, note).IgnoreError();
  return true;
}

bool IsUsersGitLink(const Caller& caller, const std::string& source, const HostPath& target) {
  return WasWrittenInPlace(source) && IsUsersLink(caller, source, target);
}

}  // namespace picket
