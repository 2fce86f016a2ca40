#include "sandbox-launcher/workspace/stray_work.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <fcntl.h>

#include <algorithm>
#include <functional>
#include <set>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/user_rights.h"
#include "sandbox-launcher/workspace/run_records.h"

namespace picket {

namespace {

// The entries of `folder` that the trail shows to be written, and not removed again.
void AddWrittenEntries(const std::string& folder, const std::string& trail,
                       std::set<std::string>& paths) {
  ForEachRecordOfRun(trail, [&](const Record& record) {
    const auto* file = record.As<FileRecord>();
    if (file == nullptr || file->only_reads() || !record.judgement().happened() ||
        !record.judgement().errno_.empty())
      return;
    for (const absl::string_view path : {file->path, *file->target}) {
      if (absl::StartsWith(path, folder + "/"))
        paths.emplace(path.substr(0, path.find('/', folder.size() + 1)));
    }
    if (std::ranges::count(file->access, "delete") + std::ranges::count(file->access, "rename") > 0)
      paths.erase(std::string(file->path));
  });
}

// What the sandbox's own folders above the workspace hold, apart from the way to what was planned.
std::set<std::string> EntriesAboveWorkspace(const MountPlan& mount_plan, const std::string& trail) {
  // The private folders are behind one of root's.
  const RootRights root;
  std::set<std::string> paths;
  for (std::string folder = ParentOf(mount_plan.anchors.workspace); folder != "/";
       folder = ParentOf(folder)) {
    const PlannedMount* mount = mount_plan.MountOf(folder);
    if (mount == nullptr || !mount->writable || mount->type == PlannedMount::Type::kHost) continue;
    // A guest's folders, a kept home and /dev/shm are not there.
    const absl::StatusOr<Fd> top = Open(mount_plan.PrivateFolderOf(*mount), O_PATH);
    if (!top.ok()) {
      AddWrittenEntries(folder, trail, paths);
    } else if (const absl::StatusOr<Fd> inner =
                   OpenWithoutLinks(top->get(), "." + folder.substr(mount->path.size()), O_PATH);
               inner.ok()) {
      for (const std::string& name : ListFolder(PathOfFd(inner->get())))
        paths.insert(absl::StrCat(folder, "/", name));
    }
  }
  std::erase_if(paths, [&mount_plan](const std::string& path) {
    const auto leads_to = [&path](const std::string& planned) { return IsWithin(planned, path); };
    return NameOf(path).starts_with('.') ||
           std::ranges::any_of(mount_plan.mounts, leads_to, &PlannedMount::path) ||
           std::ranges::any_of(mount_plan.files, leads_to, &CopiedFile::path) ||
           std::ranges::any_of(mount_plan.links,
                               [&](const auto& link) { return leads_to(link.first); });
  });
  return paths;
}

}  // namespace

std::string DescribeStrayWork(const MountPlan& mount_plan, const std::string& trail) {
  constexpr size_t kMostNamed = 5;
  std::set<std::string> entries = EntriesAboveWorkspace(mount_plan, trail);
  std::set<std::string> strays;
  // Programs leave files in /tmp that nobody wants, so outside the home a name counts only if a
  // command went up to it from the workspace.
  for (const std::string& path : entries) {
    if (IsWithin(path, mount_plan.anchors.home)) strays.insert(path);
  }
  if (strays.size() < entries.size()) {
    ForEachRecordOfRun(trail, [&](const Record& record) {
      const auto* exec = record.As<ExecRecord>();
      for (const absl::string_view word : exec != nullptr ? exec->args : TextList()) {
        if (!absl::StrContains(word, "../")) continue;
        for (const std::string& path : entries) {
          if (absl::StrContains(word, "../" + NameOf(path))) strays.insert(path);
        }
      }
    });
  }
  if (strays.empty()) return "";
  std::vector<std::string> named(strays.begin(), strays.end());
  named.resize(std::min(named.size(), kMostNamed));
  const bool is_kept = mount_plan.MountOf(named[0])->type == PlannedMount::Type::kOwn;
  return absl::StrCat("written outside the workspace, and ",
                      is_kept ? "only in the kept home: " : "not kept: ", CommandLine(named),
                      strays.size() > named.size()
                          ? absl::StrCat(" and ", strays.size() - named.size(), " more")
                          : "",
                      "; to keep such work on the host: --mount FOLDER:rw");
}

}  // namespace picket
