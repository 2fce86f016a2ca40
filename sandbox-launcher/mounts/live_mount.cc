#include "sandbox-launcher/mounts/live_mount.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "base/child.h"
#include "base/files.h"
#include "policy/compile/links.h"
#include "policy/describe.h"
#include "policy/parse/settings.h"
#include "sandbox-launcher/mounts/fence_plan.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {
namespace {

uint64_t MountIdOfFd(int fd) {
  struct statx info{};
  statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &info);
  return info.stx_mnt_id;
}

absl::Status AttachOver(int tree, const Fd& place) {
  return Check(
      move_mount(tree, "", place.get(), "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
      "cannot mount it");
}

// The sandbox's root is read-only, but a copy of its mount need not be.
absl::Status MakeFolderInRoot(const Fd& parent, const std::string& name) {
  ASSIGN_OR_RETURN(
      const Fd copy,
      Own(open_tree(parent.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH),
          "cannot reach the sandbox's root"));
  mount_attr writable{.attr_clr = MOUNT_ATTR_RDONLY};
  if (mount_setattr(copy.get(), "", AT_EMPTY_PATH, &writable, sizeof(writable)) != 0 ||
      mkdirat(copy.get(), name.c_str(), 0755) != 0)
    return ErrnoError("cannot make ", name);
  return absl::OkStatus();
}

// Runs in the sandbox's mount namespace. Returns the folder, having made what is missing of it.
absl::StatusOr<Fd> ReachMountPoint(const std::string& path, const MountPlan& mount_plan) {
  ASSIGN_OR_RETURN(Fd at, Open("/", O_PATH));
  const uint64_t root = MountIdOfFd(at.get());
  const std::vector<std::string> names = absl::StrSplit(path, '/', absl::SkipEmpty());
  for (const std::string& name : names) {
    const bool in_root = MountIdOfFd(at.get()) == root;
    if (faccessat(at.get(), name.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) != 0) {
      if (in_root) RETURN_IF_ERROR(MakeFolderInRoot(at, name));
      const UserRights workload(mount_plan);
      if (!in_root)
        RETURN_IF_ERROR(Check(mkdirat(at.get(), name.c_str(), 0755), "cannot make ", name));
    }
    ASSIGN_OR_RETURN(Fd next, OpenWithoutLinks(at.get(), name, O_PATH | O_DIRECTORY));
    // A mount point cannot be renamed, so the folder stays at the path that rules know it by.
    if (!in_root && &name != &names.back() && !IsMountPoint(next)) {
      ASSIGN_OR_RETURN(const Fd pin, Own(open_tree(next.get(), "",
                                                   OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC |
                                                       AT_EMPTY_PATH | AT_RECURSIVE),
                                         "cannot pin ", name));
      RETURN_IF_ERROR(AttachOver(pin.get(), next));
      ASSIGN_OR_RETURN(next, OpenWithoutLinks(at.get(), name, O_PATH | O_DIRECTORY));
    }
    at = std::move(next);
  }
  return at;
}

absl::Status CheckPlaceIsFree(const std::string& path, const Caller& caller,
                              const MountPlan& mount_plan) {
  if (mount_plan.Shows(path)) return Error("the sandbox has it already");
  std::vector<std::string> taken = {RealPath(caller.state.path()).value_or("/"), "/etc", "/run"};
  if (std::ranges::any_of(taken, [&path](const std::string& own) { return IsWithin(path, own); }))
    return Error("the sandbox has its own folder there");
  taken.insert(taken.end(), kSystemFolders.begin(), kSystemFolders.end());
  for (const PlannedMount& mount : mount_plan.mounts) taken.push_back(mount.path);
  for (const std::string& other : taken) {
    if (IsWithin(other, path)) return Error("it would cover ", other, "; name a narrower folder");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PlannedMount> PlanLiveMount(const Value& request, const Caller& caller,
                                           const Policy& policy, const MountPlan& mount_plan) {
  constexpr const char* kInstead = "; use `picket cp`, or start the sandbox with --mount";
  Policy widened = policy;
  RETURN_IF_ERROR(AddMount(request, "/", widened));
  const MountRequest wanted = widened.mounts.back();
  if (wanted.writable)
    return Error("a writable folder needs guards that are set up at the start", kInstead);
  ASSIGN_OR_RETURN(const std::vector<PlannedMount> listed,
                   ListMounts(caller, mount_plan.anchors, widened));
  PlannedMount mount{.path = RealPath(wanted.path).value_or(wanted.path)};
  if (std::error_code ignored; !std::filesystem::is_directory(mount.path, ignored))
    return Error("it is not a folder");
  RETURN_IF_ERROR(CheckPlaceIsFree(mount.path, caller, mount_plan));
  ASSIGN_OR_RETURN(mount.tree, CloneFor(mount_plan, mount.path, false));

  const Json rules = Describe(widened)["rules"];
  RETURN_IF_ERROR(
      ResolveLinksInTrees(widened, mount_plan.anchors, {{mount.path, mount.tree.get(), true}}));
  if (Describe(widened)["rules"] != rules)
    return Error("a link in it would lead round a rule", kInstead);
  for (const Fence& fence : PlanFences(listed, mount_plan.anchors, widened)) {
    if (IsWithin(fence.path, mount.path))
      return Error("a rule protects ", fence.path,
                   ", which on this kernel takes a mount that is made at the start", kInstead);
  }
  return mount;
}

absl::Status AttachLiveMount(const PlannedMount& mount, const MountPlan& mount_plan, pid_t init) {
  ASSIGN_OR_RETURN(const Fd mounts, Open(absl::StrCat("/proc/", init, "/ns/mnt"), O_RDONLY));
  return RunInChild([&]() -> absl::Status {
    umask(0);
    RETURN_IF_ERROR(Check(setns(mounts.get(), CLONE_NEWNS), "cannot enter the sandbox's mounts"));
    ASSIGN_OR_RETURN(const Fd place, ReachMountPoint(mount.path, mount_plan));
    if (!ListFolder(mount.path).empty()) return Error("the sandbox has other files there");
    return AttachOver(mount.tree.get(), place);
  });
}

}  // namespace picket
