#include "control/cgroup_ceiling.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <optional>
#include <string>
#include <utility>

#include "base/files.h"
#include "control/cgroup_tree.h"

namespace picket {

Limits CeilingOfCgroup(const std::string& folder) {
  Limits ceiling;
  const auto lower = [](auto& least, auto limit) {
    if (limit && (!least || limit < least)) least = limit;
  };
  for (std::string group = folder; IsWithin(group, "/sys/fs/cgroup"); group = ParentOf(group)) {
    lower(ceiling.memory, ReadCounter(group + "/memory.max"));
    lower(ceiling.pids, ReadCounter(group + "/pids.max"));
    const std::pair<std::string, std::string> share =
        absl::StrSplit(ReadFile(group + "/cpu.max").value_or(""), ' ');
    if (double quota = 0, period = 0;
        absl::SimpleAtod(share.first, &quota) && absl::SimpleAtod(share.second, &period))
      lower(ceiling.cpus, std::optional(quota / period));
  }
  return ceiling;
}

}  // namespace picket
