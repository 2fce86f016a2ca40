// Operations on a cgroup by its path, for callers that do not own it.
#ifndef PICKET_CONTROL_CGROUP_TREE_H_
#define PICKET_CONTROL_CGROUP_TREE_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/status.h"
#include "bpf/abi.h"

namespace picket {

// Sends SIGKILL to every process in the cgroup v2 group and below, frozen or forking.
absl::Status KillCgroup(const std::string& path);

// False only where the kernel says that the group is empty, or that it does not exist.
bool IsPopulated(const std::string& path);

// Removes empty groups and those below them. Groups that do not exist are fine.
absl::Status RemoveCgroups(const std::vector<std::string>& paths);

// The number after `key` in a file of "key number" lines; with no key, the file's one number.
std::optional<int64_t> ReadCounter(const std::string& file, absl::string_view key = "");

// The processes in the group and below it.
std::vector<pid_t> MembersOf(const std::string& path);
// The last number on that line of the status file in `process`, a folder of /proc. For NSpid it is
// the sandbox's own.
int64_t StatusNumber(const std::string& process, absl::string_view key);
// Continues or kills the process that the sensor stopped for a freeze. Call it only while the group
// is frozen, so that no process ID can change hands.
void ReleaseHeldProcess(const std::string& path, const volatile pk_sandbox& state);

// Waits until cgroup.events has that value, or is gone.
absl::Status AwaitCgroupEvent(const std::string& path, absl::string_view key, int64_t value,
                              absl::Duration timeout);

}  // namespace picket

#endif  // PICKET_CONTROL_CGROUP_TREE_H_
