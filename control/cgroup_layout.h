// Where cgroups go on this host: pure cgroup v2, or v2 beside v1 controllers.
#ifndef PICKET_CONTROL_CGROUP_LAYOUT_H_
#define PICKET_CONTROL_CGROUP_LAYOUT_H_

#include <map>
#include <string>
#include <vector>

#include "base/status.h"

namespace picket {

struct CgroupLayout {
  // The folder for new groups in the v2 hierarchy, and its depth there.
  std::string unified;
  int unified_level = 0;
  // The folder of the process's own group in the v2 hierarchy.
  std::string own;
  // The same for each v1 controller: the caller's own group, so that its limits still hold.
  std::map<std::string, std::string> legacy;

  bool hybrid() const { return !legacy.empty(); }
};

// Takes the text of /proc/self/mountinfo and of /proc/self/cgroup.
absl::StatusOr<CgroupLayout> ParseCgroupLayout(absl::string_view mountinfo,
                                               absl::string_view own_groups);
// As it is for that process, by its name in /proc.
absl::StatusOr<CgroupLayout> FindCgroupLayout(const std::string& process = "self");

// Fails, saying what to do, if limits could not be set with this controller.
absl::Status CheckController(const CgroupLayout& layout, const std::string& controller);

// Passes a v2 controller down to the groups that Picket makes. A scope, or the top group of a
// container, can do that only while it has no process of its own, so its processes first move to a
// group `init`.
absl::Status EnableController(const CgroupLayout& layout, const std::string& controller);

}  // namespace picket

#endif  // PICKET_CONTROL_CGROUP_LAYOUT_H_
