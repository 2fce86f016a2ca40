// Host folders and files as detached mounts, ready to be attached in a sandbox.
#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_HOST_MOUNT_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_HOST_MOUNT_H_

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/fd.h"
#include "base/status.h"

namespace picket {

// The workload's user and group when the caller is root. No distribution assigns this number.
inline constexpr uid_t kUnprivilegedId = 60999;

// Opens `path`, which must hold no link. With a `mapped_id`, files of whoever owns `path` appear to
// be that user's, and the reverse, so nothing on the host needs a new owner. For a served caller,
// only their own files do.
absl::StatusOr<Fd> CloneHostTree(const std::string& path, bool writable,
                                 std::optional<uid_t> mapped_id = std::nullopt);

// A small, empty folder in memory, which lasts as long as it is held or mounted.
absl::StatusOr<Fd> MakeMemoryTree(uid_t uid, gid_t gid);

// Opens a folder below `top`, following no link. Those that it has to make, root gives to that
// owner.
absl::StatusOr<Fd> MkdirAllAt(int top, absl::string_view path, uid_t uid, gid_t gid);

// With these maps, as /proc/PID/uid_map and gid_map take them.
absl::StatusOr<Fd> MakeUserNamespace(const std::string& users, const std::string& groups);

// Makes a detached mount show its owners as the members of that namespace.
absl::Status MapOwners(const Fd& tree, const Fd& user_namespace);

bool IsMountPoint(const Fd& place);

// Like openat, but fails if any component is a link.
absl::StatusOr<Fd> OpenWithoutLinks(int folder, const std::string& path, int flags);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_HOST_MOUNT_H_
