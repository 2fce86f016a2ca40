#include "sandbox-launcher/mounts/host_path.h"

#include <absl/strings/str_split.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

// Moves `at` along `path`. `links_left` ends a loop, as it does in the kernel.
bool WalkPath(const std::string& path, HostPath& at, int& links_left) {
  if (path.starts_with('/')) at.real = "/";
  for (const absl::string_view name : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    const std::string next = AbsolutePath(name, at.real);
    struct stat info{};
    if (lstat(next.c_str(), &info) != 0) return false;
    if (!S_ISLNK(info.st_mode)) {
      at.real = next;
      at.mode = info.st_mode;
      continue;
    }
    std::error_code error;
    const std::string target = std::filesystem::read_symlink(next, error);
    --links_left;
    if (error || links_left < 0 || !WalkPath(target, at, links_left)) return false;
    at.links[next] = at.real;
  }
  return true;
}

bool IsTooWide(const Caller& caller, const std::string& path, const MountPlan& mount_plan) {
  const std::string state = RealPath(caller.state.path()).value_or(caller.state.path());
  const auto is_within = [&path](const std::string& folder) { return IsWithin(path, folder); };
  const auto holds = [&path](const std::string& inner) { return IsWithin(inner, path); };
  return std::ranges::any_of(
             std::vector<std::string>{"/proc", "/sys", "/dev", "/run", "/etc", state},
             [&](const std::string& own) { return is_within(own) || holds(own); }) ||
         holds(RealPath(caller.home).value_or(caller.home)) ||
         std::ranges::any_of(mount_plan.mounts, holds, &PlannedMount::path);
}

}  // namespace

std::optional<HostPath> FindHostPath(const Caller& caller, const std::string& path) {
  const UserRights rights(caller);
  HostPath found{.real = "/", .mode = S_IFDIR};
  int links_left = 40;
  if (!WalkPath(path, found, links_left)) return std::nullopt;
  return found;
}

std::vector<std::string> LinksIn(const Caller& caller, const std::string& folder) {
  const UserRights rights(caller);
  std::vector<std::string> links;
  int entries_left = 4096;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end;
       !error && entry != end && --entries_left >= 0; entry.increment(error)) {
    if (entry->is_symlink(error)) links.push_back(entry->path());
  }
  std::ranges::sort(links);
  return links;
}

bool AddWayTo(const HostPath& path, MountPlan& mount_plan) {
  if (!mount_plan.Shows(path.real)) return false;
  mount_plan.links.insert(path.links.begin(), path.links.end());
  return true;
}

absl::StatusOr<bool> ShowHostPath(const Caller& caller, const HostPath& path, bool writable,
                                  MountPlan& mount_plan) {
  if (AddWayTo(path, mount_plan)) return true;
  if (IsTooWide(caller, path.real, mount_plan)) return false;
  ASSIGN_OR_RETURN(Fd tree, CloneFor(mount_plan, path.real, writable));
  mount_plan.Add({.path = path.real,
                  .writable = writable,
                  .tree = std::move(tree),
                  .is_linked_file = !S_ISDIR(path.mode)});
  return AddWayTo(path, mount_plan);
}

}  // namespace picket
