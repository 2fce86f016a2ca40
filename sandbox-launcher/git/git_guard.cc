#include "sandbox-launcher/git/git_guard.h"

#include <absl/strings/match.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/stable_sort.h"
#include "base/text.h"
#include "sandbox-launcher/git/ignored_folders.h"
#include "sandbox-launcher/git/repository_search.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

std::vector<Repository> GitGuard::FindAll(bool warns) const {
  std::vector<Repository> all;
  std::set<std::pair<std::string, std::string>> seen;
  for (const std::string& root : roots_.paths()) {
    auto [found, walked] = FindRepositories(caller_, roots_.OnHost(root));
    if (warns && !walked.ok())
      reporter_.Tell(absl::StrCat("warning: in ", root, ", ", walked.message(),
                                  "; the hooks of repositories below that are not checked"));
    for (Repository& repository : found) {
      if (seen.emplace(repository.top, repository.own).second) all.push_back(std::move(repository));
    }
  }
  return all;
}

// A mount there would make `rm -rf build` fail.
std::set<std::string> GitGuard::FindDisposable(const std::vector<std::string>& paths) const {
  std::map<std::string, std::vector<std::string>> parents;  // by root
  for (const std::string& path : paths) {
    const std::string root = roots_.RootOf(ParentOf(path));
    if (!root.empty() && root != ParentOf(path) && !IsGitFolder(root) &&
        !absl::StrContains(path.substr(root.size()), "/.git/") && !IsGitFolder(ParentOf(path)))
      parents[root].push_back(ParentOf(path));
  }
  std::set<std::string> ignored;
  for (const auto& [root, folders] : parents)
    ignored.merge(FindIgnoredFolders(caller_, root, folders));
  std::set<std::string> disposable;
  for (const std::string& path : paths) {
    if (ignored.contains(ParentOf(path))) disposable.insert(path);
  }
  return disposable;
}

// For `git worktree remove`.
bool GitGuard::MustStayRemovable(const Repository& repository) const {
  const std::string root = roots_.RootOf(repository.top);
  return repository.own != repository.common && !root.empty() && root != repository.top;
}

void GitGuard::ProtectLinksTo(const Repository& repository, MountPlan& mount_plan) const {
  // A link in its place would have the next run given another project's objects.
  if (!repository.tool_hooks.empty() && Examine(repository.common + "/objects").is_folder())
    mount_plan.Pin(repository.common + "/objects");
  if (roots_.RootOf(repository.top) != repository.top || repository.top.empty()) return;
  for (const std::string& file :
       {repository.top + "/.git", repository.own + "/commondir", repository.own + "/gitdir"}) {
    if (!roots_.RootOf(file).empty() && Examine(file).has_content())
      mount_plan.Protect(file, Fence::Type::kReadOnly, repository.own);
  }
}

absl::Status GitGuard::Protect(const Policy& policy, MountPlan& mount_plan) {
  constexpr size_t kMostMounted = 128;
  std::vector<Repository> repositories = FindAll(false);
  // The nearest to the workspace get the mounts.
  StableSort(repositories, std::less(), [&mount_plan](const Repository& each) {
    return !each.top.empty() && IsWithin(mount_plan.anchors.workspace, each.top)
               ? 0
               : std::ranges::count(each.own, '/');
  });
  std::vector<PlaceCopies::Request> requests;
  std::vector<GitPlace> unmounted;
  {
    const UserRights rights(caller_);
    std::vector<std::string> tops;
    tops.reserve(repositories.size());
    for (const Repository& each : repositories)
      tops.push_back(each.top.empty() ? each.own : each.top);
    const std::set<std::string> disposable = FindDisposable(tops);
    for (GitPlace& place : finder_.OfUser()) requests.push_back({std::move(place)});
    size_t mounted = 0;
    for (size_t i = 0; i < repositories.size(); ++i) {
      const Repository& repository = repositories[i];
      check_.NoteRepository(repository);
      if (!roots_.RootOf(repository.own).empty())
        common_folders_[repository.own] = ReadGitFile(repository.own + "/commondir").value_or("");
      const bool mounts = !disposable.contains(tops[i]) && !MustStayRemovable(repository) &&
                          ++mounted <= kMostMounted;
      if (mounts) ProtectLinksTo(repository, mount_plan);
      for (GitPlace& place : finder_.Of(repository)) {
        if (mounts && !place.is_unlikely)
          requests.push_back({std::move(place), repository.common});
        else
          unmounted.push_back(std::move(place));
      }
    }
    if (mounted > kMostMounted)
      reporter_.Tell(absl::StrCat("warning: the hooks and settings of ", mounted - kMostMounted,
                                  " repositories, past the first ", kMostMounted,
                                  ", are checked only when the run ends"));
    std::erase_if(requests, [this](const auto& request) {
      return roots_.RootOf(request.place.path).empty();
    });
    std::vector<std::string> paths;
    paths.reserve(requests.size());
    for (const auto& request : requests) paths.push_back(request.place.path);
    const std::set<std::string> in_ignored = FindDisposable(paths);
    std::erase_if(requests, [&](const auto& request) {
      if (in_ignored.contains(request.place.path)) unmounted.push_back(request.place);
      return in_ignored.contains(request.place.path);
    });
  }
  ASSIGN_OR_RETURN(const std::vector<GitPlace> failed, copies_.Mount(requests, policy, mount_plan));
  unmounted.insert(unmounted.end(), failed.begin(), failed.end());
  const UserRights rights(caller_);
  // Root in a guest can unmount, and all of its disks are written back.
  const bool mounts_hold = !policy.root || (!policy.disks && !policy.image);
  for (const auto& [place, git_folder] : requests) {
    if (!mounts_hold)
      unmounted.push_back(place);
    else if (std::ranges::count(failed, place.path, &GitPlace::path) == 0)
      check_.NoteMounted(place.path);
  }
  for (const GitPlace& place : unmounted) {
    if (!roots_.RootOf(place.path).empty()) check_.NoteUnmounted(place);
  }
  return absl::OkStatus();
}

absl::Status GitGuard::RestoreCommonFolders() {
  const UserRights rights(caller_);
  absl::Status restored;
  for (const auto& [folder, text] : common_folders_) {
    const std::string file = roots_.OnHost(folder) + "/commondir";
    if (!Examine(file).exists() || (!text.empty() && ReadGitFile(file).value_or("") == text))
      continue;
    const absl::StatusOr<std::string> name = SetAside(file);
    restored.Update(name.status());
    if (!name.ok()) continue;
    reporter_.Tell(absl::StrCat("renamed ", file, " to ", *name,
                                ", since it would give git on the host other hooks and settings"));
    if (!text.empty()) restored.Update(PutOnHost(file, {.mode = S_IFREG | 0644, .content = text}));
  }
  return restored;
}

void GitGuard::Poll() {
  // A failure comes again at the end, and is reported then.
  RestoreCommonFolders().IgnoreError();
  copies_.Refresh();
}

absl::Status GitGuard::Finish(const std::string& trail, std::vector<HeldChange>& held) {
  absl::Status finished = RestoreCommonFolders();
  std::vector<std::string> warnings;
  copies_.Collect(held, warnings);
  for (std::string& warning : warnings) reporter_.Tell(std::move(warning));
  copies_.RemovePlaceholders();
  if (trail.empty()) return finished;
  // As root, so that no folder's mode can hide one.
  std::vector<Repository> repositories = FindAll(true);
  const UserRights rights(caller_);
  check_.AddFamiliar(copies_.Originals());
  finished.Update(check_.Run(std::move(repositories), finder_, trail, held));
  return finished;
}

}  // namespace picket
