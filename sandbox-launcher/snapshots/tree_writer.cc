#include "sandbox-launcher/snapshots/tree_writer.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <numeric>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/snapshots/snapshot.h"
#include "sandbox-launcher/snapshots/writable_parent.h"
#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

namespace {

constexpr const char* kDraftName = ".picket-apply";

// Root gives the folders that it has to make to the owner of the one above.
absl::StatusOr<Fd> ReachOrMake(const std::string& folder) {
  absl::StatusOr<Fd> there = OpenWithoutLinks(AT_FDCWD, folder, O_PATH | O_DIRECTORY);
  if (!absl::IsNotFound(there.status())) return there;
  ASSIGN_OR_RETURN(Fd above, ReachOrMake(ParentOf(folder)));
  const WritableParent parent(std::move(above));
  return MkdirAllAt(parent.fd(), NameOf(folder), parent.info().st_uid, parent.info().st_gid);
}

// Not by its change time, which an edit of another link to the file has moved too.
absl::Status CheckUnchanged(const FileEdit& edit) {
  const FileVersion now = Examine(edit.path);
  const FileStamp& known = edit.before.stamp;
  return now.mode == edit.before.mode && now.stamp.inode == known.inode &&
                 now.stamp.size == known.size && now.stamp.modified_ns == known.modified_ns
             ? absl::OkStatus()
             : absl::AbortedError("it has changed on the host meanwhile");
}

absl::Status SetFolderMode(const std::string& path, mode_t mode) {
  ASSIGN_OR_RETURN(const Fd folder, OpenWithoutLinks(AT_FDCWD, path, O_PATH | O_DIRECTORY));
  // The host's set-ID and sticky bits stay.
  const mode_t old = Examine(path).mode & 07777;
  const mode_t wanted = (old & 07000) | (mode & 07777);
  return wanted == old
             ? absl::OkStatus()
             : Check(chmod(PathOfFd(folder.get()).c_str(), wanted), "cannot set its mode");
}

absl::Status DeletePath(const FileEdit& edit) {
  ASSIGN_OR_RETURN(Fd above, OpenWithoutLinks(AT_FDCWD, ParentOf(edit.path), O_PATH));
  const WritableParent parent(std::move(above));
  const bool is_folder = edit.before.is_folder();
  if (!is_folder) RETURN_IF_ERROR(CheckUnchanged(edit));
  return unlinkat(parent.fd(), NameOf(edit.path).c_str(), is_folder ? AT_REMOVEDIR : 0) == 0 ||
                 errno == ENOTEMPTY
             ? absl::OkStatus()
             : ErrnoError("cannot delete it");
}

absl::Status WriteDraft(const FileEdit& edit, const Fd& content, int folder) {
  if (S_ISLNK(edit.after.mode)) {
    ASSIGN_OR_RETURN(const std::string target, ReadAll(content.get(), edit.path, PATH_MAX));
    return Check(symlinkat(target.c_str(), folder, kDraftName), "cannot make the link");
  }
  ASSIGN_OR_RETURN(const Fd draft,
                   Own(openat(folder, kDraftName, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                       "cannot write beside it"));
  for (ssize_t count = 1; count > 0;) {
    count = sendfile(draft.get(), content.get(), nullptr, 1 << 30);
    RETURN_IF_ERROR(Check(count, "cannot copy it"));
  }
  return Check(fchmod(draft.get(), edit.after.mode & 07777), "cannot set its mode");
}

absl::Status WritePath(const FileEdit& edit, const ContentOfEdit& content_of) {
  if (edit.after.is_folder()) {
    RETURN_IF_ERROR(ReachOrMake(edit.path).status());
    // Open to its owner, so that its files can follow.
    return SetFolderMode(edit.path, edit.after.mode | S_IRWXU);
  }
  ASSIGN_OR_RETURN(const Fd content, content_of(edit));
  ASSIGN_OR_RETURN(Fd above, ReachOrMake(ParentOf(edit.path)));
  const WritableParent parent(std::move(above));
  const std::string name = NameOf(edit.path);
  unlinkat(parent.fd(), kDraftName, 0);
  const absl::Cleanup tidy = [&parent] { unlinkat(parent.fd(), kDraftName, 0); };
  RETURN_IF_ERROR(WriteDraft(edit, content, parent.fd()));
  struct stat owner = parent.info();
  const bool replaces = fstatat(parent.fd(), name.c_str(), &owner, AT_SYMLINK_NOFOLLOW) == 0;
  const bool is_root = setfsuid(-1) == 0;
  // Others can only keep the group, and only one of their own.
  if ((is_root || replaces) &&
      fchownat(parent.fd(), kDraftName, is_root ? owner.st_uid : -1, owner.st_gid,
               AT_SYMLINK_NOFOLLOW) != 0 &&
      is_root)
    return ErrnoError("cannot hand it over");
  RETURN_IF_ERROR(CheckUnchanged(edit));
  return Check(renameat(parent.fd(), kDraftName, parent.fd(), name.c_str()), "cannot replace it");
}

std::string FolderDraftOf(const std::string& folder) {
  return absl::StrCat(ParentOf(folder), "/", kDraftName, "-folder");
}

}  // namespace

std::vector<absl::Status> CarryOut(std::span<const FileEdit> edits, const ContentOfEdit& content) {
  std::vector<size_t> order(edits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [edits](size_t one, size_t other) {
    return PathLess(edits[one].path, edits[other].path);
  });
  std::vector<absl::Status> outcomes(edits.size());
  for (auto at = order.rbegin(); at != order.rend(); ++at) {
    if (!edits[*at].after.exists()) outcomes[*at] = DeletePath(edits[*at]);
  }
  for (const size_t at : order) {
    if (edits[at].after.exists()) outcomes[at] = WritePath(edits[at], content);
  }
  for (auto at = order.rbegin(); at != order.rend(); ++at) {
    const FileEdit& edit = edits[*at];
    if (edit.after.is_folder() && outcomes[*at].ok())
      outcomes[*at] = SetFolderMode(edit.path, edit.after.mode);
  }
  return outcomes;
}

absl::Status CarryOutAsNewFolder(const std::string& folder, std::span<const FileEdit> edits,
                                 const ContentOfEdit& content) {
  ASSIGN_OR_RETURN(Fd above, ReachOrMake(ParentOf(folder)));
  const WritableParent parent(std::move(above));
  const std::string draft = FolderDraftOf(folder);
  RETURN_IF_ERROR(RemoveTree(draft));
  const absl::Cleanup tidy = [&draft] { RemoveTree(draft).IgnoreError(); };
  std::vector<FileEdit> drafted(edits.begin(), edits.end());
  for (FileEdit& edit : drafted) edit.path.replace(0, folder.size(), draft);
  for (const absl::Status& outcome : CarryOut(
           drafted, [&](const FileEdit& edit) { return content(edits[&edit - drafted.data()]); }))
    RETURN_IF_ERROR(outcome);
  return Check(renameat(parent.fd(), NameOf(draft).c_str(), parent.fd(), NameOf(folder).c_str()),
               "cannot put it in place");
}

void RemoveDrafts(std::span<const FileEdit> edits) {
  std::set<std::string> drafts;
  for (const FileEdit& edit : edits)
    drafts.insert({absl::StrCat(ParentOf(edit.path), "/", kDraftName), FolderDraftOf(edit.path)});
  for (const std::string& draft : drafts) {
    if (Examine(draft).exists()) RemoveTree(draft).IgnoreError();
  }
}

}  // namespace picket
