#include "sandbox-launcher/mounts/fences.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <string>

#include "base/child.h"
#include "base/files.h"
#include "base/walk.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {
namespace {

// Holds what the fences need, and is then covered.
constexpr const char* kStagingFolder = ".picket-fences";

absl::StatusOr<Fd> Reach(const std::string& path) {
  return OpenWithoutLinks(AT_FDCWD, "." + path, O_PATH | O_NOFOLLOW);
}

absl::Status Bind(const Fd& source, const Fd& target, unsigned flags = 0) {
  ASSIGN_OR_RETURN(
      const Fd tree,
      Own(open_tree(source.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | flags),
          "cannot copy a mount"));
  return Check(move_mount(tree.get(), "", target.get(), "",
                          MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
               "cannot mount");
}

absl::Status SetWritable(const std::string& path, bool writable) {
  ASSIGN_OR_RETURN(const Fd top, Reach(path));
  mount_attr attributes{};
  (writable ? attributes.attr_clr : attributes.attr_set) = MOUNT_ATTR_RDONLY;
  return Check(mount_setattr(top.get(), "", AT_EMPTY_PATH | (writable ? 0 : AT_RECURSIVE),
                             &attributes, sizeof(attributes)),
               "cannot set the mount's access");
}

// A folder that is a mount point anywhere in the namespace cannot be renamed. Making it one out of
// sight keeps moves into and out of it on one mount, as they must be.
absl::Status Pin(const Fd& folder, const std::string& spare) {
  RETURN_IF_ERROR(MakeFolder("." + spare, 0));
  for (int layer = 0; layer < 2; ++layer) {
    ASSIGN_OR_RETURN(const Fd place, Reach(spare));
    RETURN_IF_ERROR(Bind(folder, place));
  }
  return absl::OkStatus();
}

// Its files open, so that the sensor sees their true paths whatever link led there.
absl::Status MakeDecoy(const Fd& original, const std::string& decoy) {
  constexpr size_t kMostNames = 10'000;
  const auto make = [](const std::string& path, const struct stat& info) {
    return S_ISDIR(info.st_mode) ? mkdir(path.c_str(), 0111)
                                 : mknod(path.c_str(), S_IFREG | 0444, 0);
  };
  struct stat top{};
  RETURN_IF_ERROR(Check(fstat(original.get(), &top), "cannot examine it"));
  RETURN_IF_ERROR(Check(make(decoy, top), "cannot make a decoy"));
  std::vector<std::pair<std::string, struct stat>> names;
  {
    const ServedRights served;
    // Names that are left out are hidden all the same.
    WalkTree(original.get(), [&names](const std::string& path, const struct stat& info) {
      if (names.size() < kMostNames) names.emplace_back(path, info);
      return names.size() < kMostNames;
    }).IgnoreError();
  }
  for (const auto& [path, info] : names) make(absl::StrCat(decoy, "/", path), info);
  return absl::OkStatus();
}

absl::Status Build(const Fence& fence, const std::string& spare) {
  ASSIGN_OR_RETURN(const Fd place, Reach(fence.path));
  if (fence.type == Fence::Type::kPinned) return Pin(place, spare);
  if (fence.type == Fence::Type::kLink) {
    RETURN_IF_ERROR(Check(symlink((kCopies + fence.path).c_str(), ("." + spare).c_str()),
                          "cannot make a link"));
    ASSIGN_OR_RETURN(const Fd link, Reach(spare));
    return Bind(link, place);
  }
  if (fence.type == Fence::Type::kCopy) {
    ASSIGN_OR_RETURN(const Fd copy, Reach(kCopies + fence.path));
    return Bind(copy, place);
  }
  if (fence.type == Fence::Type::kDecoy) {
    RETURN_IF_ERROR(MakeDecoy(place, "." + spare));
    ASSIGN_OR_RETURN(const Fd decoy, Reach(spare));
    RETURN_IF_ERROR(Bind(decoy, place));
  } else if (!IsMountPoint(place)) {
    RETURN_IF_ERROR(Bind(place, place, AT_RECURSIVE));
  }
  return SetWritable(fence.path, fence.type == Fence::Type::kWritable);
}

absl::Status BuildAll(const std::vector<Fence>& fences) {
  for (size_t i = 0; i < fences.size(); ++i) {
    if (const absl::Status built = Build(fences[i], absl::StrCat("/", kStagingFolder, "/", i));
        !built.ok())
      return Error("cannot protect ", fences[i].path, ": ", built.message());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status BuildFences(const MountPlan& mount_plan) {
  if (mount_plan.fences.empty()) return absl::OkStatus();
  // An image may have a link of that name, or a folder of links.
  std::remove(kStagingFolder);
  RETURN_IF_ERROR(Check(mkdir(kStagingFolder, 0), "cannot make /", kStagingFolder));
  RETURN_IF_ERROR(BuildAll(mount_plan.fences));
  return Check(mount("tmpfs", kStagingFolder, "tmpfs", MS_RDONLY | MS_NOSUID | MS_NODEV, "mode=0"),
               "cannot cover ", kStagingFolder);
}

absl::Status RebuildFences(const std::vector<Fence>& fences) {
  const auto has = [&fences](Fence::Type type) {
    return std::ranges::count(fences, type, &Fence::type) > 0;
  };
  const bool pins = has(Fence::Type::kPinned);
  if (!pins && !has(Fence::Type::kDecoy) && !has(Fence::Type::kLink)) return BuildAll(fences);
  umask(0);
  RETURN_IF_ERROR(Check(mount("tmpfs", kStagingFolder, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0"),
                        "cannot mount on ", kStagingFolder));
  absl::Status built = BuildAll(fences);
  // A pin holds only while it is mounted there.
  if (!pins) umount2(kStagingFolder, MNT_DETACH);
  return built;
}

absl::Status CloseFiles(const MountedRoot& root, const std::vector<std::string>& paths,
                        const std::string& stage) {
  return RunInChild([&]() -> absl::Status {
    const std::string closed = stage + "/closed";
    if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_PRIVATE | MS_REC, nullptr) != 0 ||
        mount("tmpfs", stage.c_str(), "tmpfs", 0, nullptr) != 0 ||
        mknod(closed.c_str(), S_IFREG, 0) != 0 ||
        mount("", stage.c_str(), "", MS_REMOUNT | MS_RDONLY, nullptr) != 0)
      return ErrnoError("cannot protect ", paths.at(0));
    std::vector<Fd> covers(paths.size());
    for (Fd& cover : covers) cover = Fd(open_tree(AT_FDCWD, closed.c_str(), OPEN_TREE_CLONE));
    if (setns(root.mount_namespace.get(), CLONE_NEWNS) != 0 || fchdir(root.folder.get()) != 0)
      return ErrnoError("cannot protect ", paths.at(0));
    absl::Status first;
    for (size_t i = 0; i < paths.size(); ++i) {
      // One that has just gone needs no cover.
      if (const absl::StatusOr<Fd> place = Reach(paths[i]); place.ok())
        first.Update(Check(move_mount(covers[i].get(), "", place->get(), "",
                                      MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
                           "cannot protect ", paths[i]));
    }
    return first;
  });
}

}  // namespace picket
