#include "control/cgroup_layout.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"

namespace picket {

namespace {
using Words = std::vector<std::string>;
}

absl::StatusOr<CgroupLayout> ParseCgroupLayout(absl::string_view mountinfo,
                                               absl::string_view own_groups) {
  std::map<std::string, std::string> own;  // by controller; "" is v2
  for (const absl::string_view line : absl::StrSplit(own_groups, '\n', absl::SkipEmpty())) {
    const Words fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    for (const absl::string_view controller : absl::StrSplit(fields[1], ','))
      own[std::string(controller)] = fields[2];
  }
  CgroupLayout layout;
  std::string unified_mount;
  std::string unified_root;
  for (const absl::string_view line : absl::StrSplit(mountinfo, '\n')) {
    const Words fields = absl::StrSplit(line, ' ');
    const auto dash = std::find(fields.begin(), fields.end(), "-");
    if (fields.size() < 10 || fields.end() - dash < 4 || !IsWithin(fields[4], "/sys/fs/cgroup"))
      continue;
    const std::string& root = fields[3];
    const std::string& mount = fields[4];
    if (dash[1] == "cgroup2") {
      unified_mount = mount;
      unified_root = root;
    }
    if (dash[1] != "cgroup") continue;
    for (const std::string& controller : Words(absl::StrSplit(dash[3], ','))) {
      if (!own.contains(controller)) continue;
      layout.legacy[controller] =
          AbsolutePath(absl::StrCat(mount, "/", absl::StripPrefix(own[controller], root)), "/");
    }
  }
  if (unified_mount.empty()) {
    return Error(
        "no cgroup v2 hierarchy is mounted under /sys/fs/cgroup; boot with "
        "systemd.unified_cgroup_hierarchy=1");
  }
  // A v2 group that holds processes cannot pass controllers down, so there sandboxes go at the top.
  const auto folder_of = [&](const std::string& group) {
    return AbsolutePath(absl::StrCat(unified_mount, "/", absl::StripPrefix(group, unified_root)),
                        "/");
  };
  const std::string parent = layout.hybrid() ? own[""] : unified_root;
  layout.unified = folder_of(parent);
  layout.own = folder_of(own[""]);
  layout.unified_level =
      static_cast<int>(Words(absl::StrSplit(parent, '/', absl::SkipEmpty())).size());
  return layout;
}

absl::StatusOr<CgroupLayout> FindCgroupLayout(const std::string& process) {
  ASSIGN_OR_RETURN(const std::string mountinfo, ReadFile("/proc/self/mountinfo", 64 << 20));
  ASSIGN_OR_RETURN(const std::string own_groups,
                   ReadFile(absl::StrCat("/proc/", process, "/cgroup")));
  return ParseCgroupLayout(mountinfo, own_groups);
}

absl::Status CheckController(const CgroupLayout& layout, const std::string& controller) {
  if (layout.legacy.contains(controller)) return absl::OkStatus();
  const Words offered = absl::StrSplit(
      ReadFile(layout.unified + "/cgroup.controllers").value_or(""), absl::ByAnyChar(" \n"));
  if (std::find(offered.begin(), offered.end(), controller) != offered.end())
    return absl::OkStatus();
  return Error(
      "the ", controller,
      " cgroup controller is not available, so limits cannot be enforced; boot with cgroup_enable=",
      controller);
}

absl::Status EnableController(const CgroupLayout& layout, const std::string& controller) {
  // A process may fork while its group is being emptied.
  constexpr int kTries = 20;
  const std::string leaf = layout.unified + "/init";
  for (int tries = 0;; ++tries) {
    absl::Status enabled =
        WriteExisting(layout.unified + "/cgroup.subtree_control", "+" + controller);
    // Only the true root, which may have processes, lacks that file.
    if (enabled.ok() || layout.hybrid() || tries == kTries ||
        access((layout.unified + "/cgroup.type").c_str(), F_OK) != 0)
      return enabled;
    if (!MakeFolder(leaf, 0755).ok()) return enabled;
    ASSIGN_OR_RETURN(const std::string members, ReadFile(layout.unified + "/cgroup.procs"));
    for (const absl::string_view pid : absl::StrSplit(members, '\n', absl::SkipEmpty()))
      WriteExisting(leaf + "/cgroup.procs", pid).IgnoreError();
  }
}

}  // namespace picket
