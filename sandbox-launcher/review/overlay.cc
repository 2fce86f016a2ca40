#include "sandbox-launcher/review/overlay.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <string>
#include <thread>

#include "base/files.h"
#include "sandbox-launcher/review/layers.h"

namespace picket {

namespace {

absl::StatusOr<Fd> MountOverlayHere(const Fd& tree, const std::string& changes,
                                    const std::string& stage) {
  if (unshare(CLONE_NEWNS) != 0 ||
      mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      chdir(changes.c_str()) != 0 ||
      move_mount(tree.get(), "", AT_FDCWD, stage.c_str(), MOVE_MOUNT_F_EMPTY_PATH) != 0)
    return ErrnoError("cannot prepare the workspace for review");
  ASSIGN_OR_RETURN(const Fd lower, Open(stage, O_PATH));
  // With the user's attributes, the changes can be read without root. Each is then a whole file
  // too.
  const std::string options = absl::StrCat("lowerdir=", PathOfFd(lower.get()),
                                           ",upperdir=upper,workdir=work,userxattr,index=off");
  RETURN_IF_ERROR(
      Check(mount("overlay", stage.c_str(), "overlay", MS_NOSUID | MS_NODEV, options.c_str()),
            "cannot mount the workspace for review (the state folder must be outside it, on a file "
            "system such as ext4, XFS or Btrfs)"));
  return Own(open_tree(AT_FDCWD, stage.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC),
             "cannot copy a mount");
}

}  // namespace

absl::StatusOr<Fd> MakeOverlay(const Fd& tree, const std::string& changes,
                               const std::string& stage) {
  struct stat top{};
  RETURN_IF_ERROR(Check(fstat(tree.get(), &top), "cannot examine the workspace"));
  const std::string upper = changes + kUpperLayer;
  for (const std::string& folder : {upper, changes + "/work"}) {
    RETURN_IF_ERROR(MakeFolder(folder, top.st_mode & 0777));
    RETURN_IF_ERROR(
        Check(lchown(folder.c_str(), top.st_uid, top.st_gid), "cannot hand over ", folder));
  }
  // Before Linux 6.15 a layer must be attached, so a thread does that in a namespace of its own.
  absl::StatusOr<Fd> overlay;
  std::thread([&] { overlay = MountOverlayHere(tree, changes, stage); }).join();
  RETURN_IF_ERROR(overlay.status());
  // The kernel made this folder for root, and leaves a file in it once the workload deletes one.
  // The caller must be able to remove both.
  RETURN_IF_ERROR(Check(lchown((changes + "/work/work").c_str(), top.st_uid, top.st_gid),
                        "cannot hand over ", changes, "/work/work"));
  return overlay;
}

}  // namespace picket
