// What both the supervisor and the agent, sweeping after it, do to a sandbox's cgroups.
#ifndef PICKET_AGENT_CGROUP_TREE_H_
#define PICKET_AGENT_CGROUP_TREE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace picket {

// Sends SIGKILL to every process in the cgroup v2 group and below, frozen or forking.
absl::Status KillCgroup(const std::string& path);

// False also where the group does not exist.
bool IsPopulated(const std::string& path);

// Removes empty groups and those below them. Groups that do not exist are fine.
absl::Status RemoveCgroups(const std::vector<std::string>& paths);

// The number after `key` in a file of "key number" lines; with no key, the file's one number.
std::optional<int64_t> ReadCounter(const std::string& file, absl::string_view key = "");

}  // namespace picket

#endif  // PICKET_AGENT_CGROUP_TREE_H_
