#include "sandbox-launcher/mounts/copied_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"

namespace picket {
namespace {

absl::Status WriteCopiedFile(const CopiedFile& file, uid_t uid, gid_t gid) {
  ASSIGN_OR_RETURN(const Fd folder, MkdirAllAt(AT_FDCWD, ParentOf(file.path), uid, gid));
  const std::string name = NameOf(file.path);
  unlinkat(folder.get(), name.c_str(), 0);  // an image may have one
  ASSIGN_OR_RETURN(const Fd made,
                   Own(openat(folder.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                              file.executable ? 0755 : 0644),
                       "cannot make it"));
  RETURN_IF_ERROR(Check(fchown(made.get(), uid, gid), "cannot hand it over"));
  return WriteAll(made.get(), file.content);
}

}  // namespace

absl::Status WriteCopiedFiles(const MountPlan& mount_plan) {
  const absl::Cleanup restore_umask = [previous = umask(022)] { umask(previous); };
  for (const CopiedFile& file : mount_plan.files) {
    const PlannedMount* mount = mount_plan.MountOf(file.path);
    // There the workload sees the host's own file, which must stay as it is.
    if (mount != nullptr && mount->type == PlannedMount::Type::kHost) continue;
    if (file.path != AbsolutePath(file.path, "/")) return Error("cannot copy in ", file.path);
    const bool is_workloads = mount_plan.inner_root || mount != nullptr;
    const absl::Status written = is_workloads
                                     ? WriteCopiedFile(file, mount_plan.uid, mount_plan.gid)
                                     : WriteCopiedFile(file, 0, 0);
    if (!written.ok()) return Error("cannot copy in ", file.path, ": ", written.message());
  }
  return absl::OkStatus();
}

}  // namespace picket
