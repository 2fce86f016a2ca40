// Starts and confines the processes of a tier.
#ifndef PICKET_SANDBOX_LAUNCHER_TIERS_SPAWN_H_
#define PICKET_SANDBOX_LAUNCHER_TIERS_SPAWN_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "sandbox-launcher/tiers/tier.h"

namespace picket {

// Runs `body`, which ends by an exec, in a child with new namespaces. The child dies with this
// process. Call it before starting any thread.
absl::StatusOr<pid_t> Spawn(uint64_t namespaces, const TierRequest& request,
                            const std::function<absl::Status()>& body);
absl::StatusOr<pid_t> SpawnInCgroup(uint64_t namespaces, const TierRequest& request,
                                    const std::function<absl::Status()>& body);

// In that child: executes the program with `fds` from descriptor 3 on, and no other of the
// caller's.
absl::Status ExecWith(const TierRequest& request, std::vector<int> fds, const std::string& program,
                      const std::vector<std::string>& arguments);
// Makes `root` the root, and gives it a /proc.
absl::Status EnterRoot(const std::string& root, bool masks_proc = true);
absl::Status DropPrivileges(uid_t uid, gid_t gid, const std::vector<gid_t>& groups = {});

// A socket that listens in the current network namespace. A name that starts with `@` is abstract.
absl::StatusOr<Fd> ListenAt(const std::string& name, int type);
// Fails when `timeout` is over, or the process has ended.
absl::Status AwaitInput(int fd, pid_t from, absl::Duration timeout);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_TIERS_SPAWN_H_
