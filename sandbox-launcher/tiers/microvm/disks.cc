#include "sandbox-launcher/tiers/microvm/disks.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <array>
#include <optional>
#include <string>

#include "base/child.h"
#include "base/files.h"
#include "base/walk.h"
#include "sandbox-launcher/mounts/root.h"
#include "sandbox-launcher/tiers/microvm/jail.h"
#include "sandbox-launcher/tiers/spawn.h"

namespace picket {

namespace {

// In a root of its own, where no link that is swapped in meanwhile leads to the caller's files. The
// tree is at /source, and the disk is descriptor 3.
absl::Status RunOnDisk(const std::vector<std::string>& command, const Fd& disk, const Fd& tree,
                       bool as_root, const TierRequest& request) {
  const std::optional<std::string> program = FindSystemProgram(command[0]);
  if (!program)
    return Error("a guest's disks need ", command[0], "; install it (apt-get install e2fsprogs)");
  const MountPlan& workload = request.mount_plan;
  RETURN_IF_ERROR(Check(as_root ? 0 : fchown(disk.get(), workload.uid, workload.gid),
                        "cannot hand over a disk"));
  return RunInChild([&]() -> absl::Status {
    RETURN_IF_ERROR(Check(unshare(CLONE_NEWNS | CLONE_NEWNET), "cannot make namespaces"));
    MountPlan mount_plan = SystemOnly(workload);
    if (tree.valid()) mount_plan.mounts.push_back({.path = "/source", .tree = Fd(dup(tree.get()))});
    ASSIGN_OR_RETURN(const std::string root, BuildRoot(mount_plan, request.cgroup, request.stage));
    RETURN_IF_ERROR(EnterRoot(root));
    if (!as_root) RETURN_IF_ERROR(DropPrivileges(workload.uid, workload.gid, workload.groups));
    RETURN_IF_ERROR(
        PrepareForExec(std::array{STDERR_FILENO, STDERR_FILENO, STDERR_FILENO, disk.get()}));
    return Exec(*program, command, {});
  });
}

}  // namespace

absl::Status ReplayJournal(const Fd& disk, const TierRequest& request) {
  return RunOnDisk({"e2fsck", "-y", "-E", "journal_only", "/proc/self/fd/3"}, disk, Fd(), false,
                   request);
}

absl::Status MakeDisk(const DiskPlan& plan, const TierRequest& request) {
  constexpr int64_t kBlock = 4096;
  int64_t bytes = 0;
  int64_t files = 0;
  RETURN_IF_ERROR(
      WalkTree(plan.tree.get(), [&](const std::string& /*path*/, const struct stat& info) {
        bytes += info.st_size + 2 * kBlock;
        files++;
        return true;
      }));
  struct stat top{};
  RETURN_IF_ERROR(Check(fstat(plan.tree.get(), &top), "cannot examine a folder"));
  // The file is sparse, so room costs nothing until it is used.
  ASSIGN_OR_RETURN(const Fd disk, Open(plan.file, O_RDWR | O_CREAT | O_TRUNC, 0600));
  RETURN_IF_ERROR(Check(ftruncate(disk.get(), (bytes + plan.room) / 8 * 9 + (64 << 20)),
                        "cannot make the disk ", plan.file));
  return RunOnDisk(
      {"mkfs.ext4",
       "-q",
       "-F",
       "-L",
       plan.label,
       "-b",
       absl::StrCat(kBlock),
       "-I",
       "256",
       "-m",
       "0",
       "-N",
       absl::StrCat(files + 1024 + plan.room / (16 << 10)),
       "-O",
       plan.room > 0 ? "^resize_inode" : "^resize_inode,^has_journal",
       "-E",
       absl::StrCat("lazy_itable_init=1,lazy_journal_init=1,no_copy_xattrs,root_owner=", top.st_uid,
                    ":", top.st_gid),
       "-d",
       "/source",
       "/proc/self/fd/3"},
      disk, plan.tree, plan.as_root, request);
}

}  // namespace picket
