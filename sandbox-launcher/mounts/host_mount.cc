#include "sandbox-launcher/mounts/host_mount.h"

#include <absl/strings/str_split.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/child.h"
#include "base/files.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

// Swaps two IDs, and leaves every other as it is.
std::string SwappingMap(uint64_t owner, uint64_t mapped_id) {
  const uint64_t low = std::min<uint64_t>(owner, mapped_id);
  const uint64_t high = std::max<uint64_t>(owner, mapped_id);
  std::string map;
  const auto add = [&map](uint64_t from, uint64_t to, uint64_t count) {
    if (count > 0) absl::StrAppend(&map, from, " ", to, " ", count, "\n");
  };
  add(0, 0, low);
  add(low, high, 1);
  if (high > low) {
    add(low + 1, low + 1, high - low - 1);
    add(high, low, 1);
  }
  add(high + 1, high + 1, 0xfffffffe - high);
  return map;
}

constexpr int kWholeTree = AT_EMPTY_PATH | AT_RECURSIVE;

}  // namespace

// A user namespace exists only while a process or a descriptor holds it.
absl::StatusOr<Fd> MakeUserNamespace(const std::string& users, const std::string& groups) {
  const RootRights root;
  alignas(16) std::array<char, 32 << 10> stack;
  const auto hold = [](void* /*unused*/) __attribute__((no_sanitize("address"))) {
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    return static_cast<int>(syscall(SYS_ppoll, nullptr, 0, nullptr, nullptr));
  };
  const pid_t holder = clone(hold, stack.data() + stack.size(),
                             CLONE_NEWUSER | CLONE_VM | CLONE_FILES | SIGCHLD, nullptr);
  RETURN_IF_ERROR(Check(holder, "cannot make a user namespace"));
  const absl::Cleanup end_holder = [holder] {
    kill(holder, SIGKILL);
    WaitFor(holder);
  };
  const std::string process = absl::StrCat("/proc/", holder);
  RETURN_IF_ERROR(WriteExisting(process + "/uid_map", users));
  RETURN_IF_ERROR(WriteExisting(process + "/gid_map", groups));
  return Open(process + "/ns/user", O_RDONLY);
}

absl::Status MapOwners(const Fd& tree, const Fd& user_namespace) {
  mount_attr mapping{};
  mapping.attr_set = MOUNT_ATTR_IDMAP;
  mapping.userns_fd = user_namespace.get();
  return Check(mount_setattr(tree.get(), "", kWholeTree, &mapping, sizeof(mapping)),
               "cannot map a mount's owners");
}

bool IsMountPoint(const Fd& place) {
  struct statx info{};
  return statx(place.get(), "", AT_EMPTY_PATH, 0, &info) == 0 &&
         (info.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

absl::StatusOr<Fd> OpenWithoutLinks(int folder, const std::string& path, int flags) {
  Fd file = OpenResolving(folder, path, flags, RESOLVE_NO_SYMLINKS);
  if (file.valid()) return file;
  if (errno != ELOOP) return ErrnoError("cannot open ", path);
  return Error(path, " goes through a link, which a workload could have made; name the real path");
}

absl::StatusOr<Fd> CloneHostTree(const std::string& path, bool writable,
                                 std::optional<uid_t> mapped_id) {
  ASSIGN_OR_RETURN(const Fd source, OpenWithoutLinks(AT_FDCWD, path, O_PATH));
  struct stat info{};
  RETURN_IF_ERROR(Check(fstat(source.get(), &info), "cannot find the owner of ", path));
  // A served caller can lend only what is their own.
  if (const Caller* served = ServedCaller()) {
    info.st_uid = served->uid;
    info.st_gid = served->gid;
  }
  const RootRights root;
  ASSIGN_OR_RETURN(
      Fd tree, Own(open_tree(source.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | kWholeTree),
                   "cannot mount ", path, " (Picket needs root with CAP_SYS_ADMIN)"));
  mount_attr limits{};
  limits.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (writable ? 0 : MOUNT_ATTR_RDONLY);
  limits.propagation = MS_PRIVATE;
  RETURN_IF_ERROR(Check(mount_setattr(tree.get(), "", kWholeTree, &limits, sizeof(limits)),
                        "cannot restrict the mount of ", path));
  if (!mapped_id) return tree;

  ASSIGN_OR_RETURN(const Fd map, MakeUserNamespace(SwappingMap(info.st_uid, *mapped_id),
                                                   SwappingMap(info.st_gid, *mapped_id)));
  // Unmapped, a read-only tree only shows less: what anyone may read.
  if (!MapOwners(tree, map).ok() && writable) {
    return Error("the file system of ", path,
                 " has no ID-mapped mounts, which a workload started by root needs in order to "
                 "write there; start Picket as an ordinary user, or use ext4, XFS or Btrfs");
  }
  return tree;
}

absl::StatusOr<Fd> MakeMemoryTree(uid_t uid, gid_t gid) {
  const RootRights root;
  ASSIGN_OR_RETURN(const Fd system,
                   Own(fsopen("tmpfs", FSOPEN_CLOEXEC), "cannot make a memory file system"));
  for (const auto& [key, value] : {std::pair("uid", absl::StrCat(uid)),
                                   {"gid", absl::StrCat(gid)},
                                   {"mode", "700"},
                                   {"size", "64m"}})
    RETURN_IF_ERROR(Check(fsconfig(system.get(), FSCONFIG_SET_STRING, key, value.c_str(), 0),
                          "cannot set a mount's ", key));
  RETURN_IF_ERROR(Check(fsconfig(system.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0),
                        "cannot make a memory file system"));
  return Own(fsmount(system.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV),
             "cannot mount a memory file system");
}

absl::StatusOr<Fd> MkdirAllAt(int top, absl::string_view path, uid_t uid, gid_t gid) {
  if (absl::StatusOr<Fd> made =
          OpenWithoutLinks(top, absl::StrCat("./", path), O_RDONLY | O_DIRECTORY);
      made.ok())
    return made;
  ASSIGN_OR_RETURN(Fd at, OpenWithoutLinks(top, ".", O_RDONLY | O_DIRECTORY));
  for (const std::string& name :
       std::vector<std::string>(absl::StrSplit(path, '/', absl::SkipEmpty()))) {
    if (mkdirat(at.get(), name.c_str(), 0777) == 0 && setfsuid(-1) == 0)
      RETURN_IF_ERROR(Check(fchownat(at.get(), name.c_str(), uid, gid, AT_SYMLINK_NOFOLLOW),
                            "cannot hand over ", name));
    ASSIGN_OR_RETURN(at, OpenWithoutLinks(at.get(), name, O_RDONLY | O_DIRECTORY));
  }
  return at;
}

}  // namespace picket
