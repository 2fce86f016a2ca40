#include "sandbox-launcher/review/apply.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/sendfile.h>

#include <string>

#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"

namespace picket {

namespace {

constexpr const char* kApplyDraft = ".picket-apply";

absl::Status WriteDraft(const Review& review, const Change& change, const Fd& folder) {
  ASSIGN_OR_RETURN(const Fd content, review.Content(change, true));
  if (S_ISLNK(change.new_mode)) {
    ASSIGN_OR_RETURN(const std::string target, ReadAll(content.get(), change.path, PATH_MAX));
    return Check(symlinkat(target.c_str(), folder.get(), kApplyDraft), "cannot make the link");
  }
  ASSIGN_OR_RETURN(const Fd draft, Own(openat(folder.get(), kApplyDraft,
                                              O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                                       "cannot write beside it"));
  for (ssize_t count = 1; count > 0;) {
    count = sendfile(draft.get(), content.get(), nullptr, 1 << 30);
    RETURN_IF_ERROR(Check(count, "cannot copy it"));
  }
  // What it replaces is then never lost to a power cut alone.
  if (fchmod(draft.get(), change.new_mode & 0777) != 0 ||
      (change.old_mode != 0 && fsync(draft.get()) != 0))
    return ErrnoError("cannot store it");
  return absl::OkStatus();
}

}  // namespace

absl::Status ApplyFolderMode(const Review& review, const Change& change, mode_t added) {
  ASSIGN_OR_RETURN(const Fd folder,
                   OpenWithoutLinks(review.host().get(), change.path, O_RDONLY | O_DIRECTORY));
  // The host's set-ID and sticky bits stay.
  return Check(fchmod(folder.get(), (change.old_mode & 07000) | (change.new_mode & 0777) | added),
               "cannot set its mode");
}

absl::Status ApplyChange(const Review& review, const Change& change) {
  if (S_ISDIR(change.old_mode) && S_ISDIR(change.new_mode))
    return ApplyFolderMode(review, change, S_IRWXU);
  struct stat owner{};
  RETURN_IF_ERROR(Check(fstat(review.host().get(), &owner), "cannot examine the workspace"));
  const std::string name = NameOf("/" + change.path);
  ASSIGN_OR_RETURN(const Fd folder, MkdirAllAt(review.host().get(), ParentOf("/" + change.path),
                                               owner.st_uid, owner.st_gid));
  if (S_ISDIR(change.new_mode)) {
    ASSIGN_OR_RETURN(const Fd made, MkdirAllAt(folder.get(), name, owner.st_uid, owner.st_gid));
    return Check(fchmod(made.get(), (change.new_mode & 0777) | S_IRWXU), "cannot set its mode");
  }
  if (S_ISDIR(change.old_mode)) {
    // It stays for the sake of whatever was held back in it.
    return unlinkat(folder.get(), name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOTEMPTY
               ? absl::OkStatus()
               : ErrnoError("cannot delete it");
  }
  unlinkat(folder.get(), kApplyDraft, 0);
  const absl::Cleanup tidy = [&folder] { unlinkat(folder.get(), kApplyDraft, 0); };
  if (change.new_mode != 0) RETURN_IF_ERROR(WriteDraft(review, change, folder));
  struct stat now{};
  if (fstatat(folder.get(), name.c_str(), &now, AT_SYMLINK_NOFOLLOW) == 0) owner = now;
  if (ChangeTimeOf(now) != change.host_changed_ns)
    return absl::AbortedError("it has changed on the host meanwhile");
  if (change.new_mode == 0)
    return Check(unlinkat(folder.get(), name.c_str(), 0), "cannot delete it");
  if (geteuid() == 0)
    RETURN_IF_ERROR(
        Check(fchownat(folder.get(), kApplyDraft, owner.st_uid, owner.st_gid, AT_SYMLINK_NOFOLLOW),
              "cannot hand it over"));
  return Check(renameat(folder.get(), kApplyDraft, folder.get(), name.c_str()),
               "cannot replace it");
}

}  // namespace picket
