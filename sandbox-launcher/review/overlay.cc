#include "sandbox-launcher/review/overlay.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <array>
#include <ranges>
#include <set>
#include <string>

#include "base/channel.h"
#include "base/child.h"
#include "base/descriptors.h"
#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/review/layers.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

// An overlay uses its layers with the rights of whoever mounted it, and the caller can put a folder
// of their own into the upper layer, over one that they may not enter. In this namespace,
// capabilities reach only the caller's own files.
absl::Status EnterCallersNamespace(const Caller& caller) {
  std::set<gid_t> groups(caller.groups.begin(), caller.groups.end());
  groups.erase(caller.gid);
  std::string map = absl::StrCat(caller.gid, " ", caller.gid, " 1\n");
  // Linux limits a map's size.
  for (const gid_t gid : groups | std::views::take(150))
    absl::StrAppend(&map, gid, " ", gid, " 1\n");
  ASSIGN_OR_RETURN(const Fd users,
                   MakeUserNamespace(absl::StrCat(caller.uid, " ", caller.uid, " 1"), map));
  SwitchIdentity({caller.uid, caller.gid, caller.groups, true});
  if (setns(users.get(), CLONE_NEWUSER) != 0 || unshare(CLONE_NEWNS) != 0)
    return ErrnoError("cannot prepare the workspace for review");
  return absl::OkStatus();
}

// For a child process.
absl::StatusOr<Fd> MountOverlayHere(const Fd& tree, const std::string& changes,
                                    const std::string& stage) {
  const Caller* served = ServedCaller();
  if (served != nullptr) SwitchIdentity({});
  if (unshare(CLONE_NEWNS) != 0 ||
      mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      move_mount(tree.get(), "", AT_FDCWD, stage.c_str(), MOVE_MOUNT_F_EMPTY_PATH) != 0)
    return ErrnoError("cannot prepare the workspace for review");
  if (served != nullptr) RETURN_IF_ERROR(EnterCallersNamespace(*served));
  RETURN_IF_ERROR(Check(chdir(changes.c_str()), "cannot enter ", changes));
  ASSIGN_OR_RETURN(const Fd lower, Open(stage, O_PATH));
  // With the user's attributes, the changes can be read without root. Each is then a whole file
  // too.
  const std::string options = absl::StrCat("lowerdir=", PathOfFd(lower.get()),
                                           ",upperdir=upper,workdir=work,userxattr,index=off");
  RETURN_IF_ERROR(
      Check(mount("overlay", stage.c_str(), "overlay", MS_NOSUID | MS_NODEV, options.c_str()),
            "cannot mount the workspace for review (the state folder must be outside it, on a file "
            "system such as ext4, XFS or Btrfs",
            served != nullptr ? "; without sudo, nothing may be mounted inside it)" : ")"));
  return Own(open_tree(AT_FDCWD, stage.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC),
             "cannot copy a mount");
}

}  // namespace

absl::StatusOr<Fd> MakeOverlay(const Fd& tree, const std::string& changes,
                               const std::string& stage) {
  struct stat top{};
  RETURN_IF_ERROR(Check(fstat(tree.get(), &top), "cannot examine the workspace"));
  // Only root can give a folder away.
  if (const Caller* served = ServedCaller()) {
    top.st_uid = served->uid;
    if (group_member(top.st_gid) == 0) top.st_gid = served->gid;
  }
  const std::string upper = changes + kUpperLayer;
  for (const std::string& folder : {upper, changes + "/work"}) {
    RETURN_IF_ERROR(MakeFolder(folder, top.st_mode & 0777));
    RETURN_IF_ERROR(
        Check(lchown(folder.c_str(), top.st_uid, top.st_gid), "cannot hand over ", folder));
  }
  // Before Linux 6.15 a layer must be attached, so a child does that in a namespace of its own.
  ASSIGN_OR_RETURN(const auto ends, SocketPair(SOCK_SEQPACKET));
  char mark = 0;
  RETURN_IF_ERROR(RunInChild([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const Fd mounted, MountOverlayHere(tree, changes, stage));
    return Check(SendWithFds(ends.second.get(), &mark, 1, std::array{mounted.get()}),
                 "cannot hand over the overlay");
  }));
  const Received received = ReceiveWithFds(ends.first.get(), &mark, 1);
  if (received.fds.empty()) return Error("cannot take over the overlay");
  Fd overlay(received.fds[0]);
  // The kernel made this folder for root, and leaves a file in it once the workload deletes one.
  // The caller must be able to remove both.
  RETURN_IF_ERROR(Check(lchown((changes + "/work/work").c_str(), top.st_uid, top.st_gid),
                        "cannot hand over ", changes, "/work/work"));
  return overlay;
}

}  // namespace picket
