#include "sandbox-launcher/git/ignored_folders.h"

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "sandbox-launcher/git/git_command.h"
#include "sandbox-launcher/git/ref_view.h"
#include "sandbox-launcher/git/repository.h"
#include "sandbox-launcher/snapshots/live_files.h"

namespace picket {

namespace {

std::string NearestWorkTree(const std::string& folder, const std::string& top) {
  std::string above = ParentOf(folder);
  while (above != top && !Examine(above + "/.git").exists()) above = ParentOf(above);
  return above;
}

void KeepTrackedFolders(const Caller& caller, const std::string& top,
                        std::set<std::string>& ignored) {
  constexpr size_t kMostNamed = 100;
  std::map<std::string, std::vector<std::string>> by_work_tree;
  for (const std::string& folder : ignored) {
    if (!ignored.contains(ParentOf(folder)))
      by_work_tree[NearestWorkTree(folder, top)].push_back(folder);
  }
  for (auto& [work_tree, arguments] : by_work_tree) {
    if (!Examine(work_tree + "/.git").exists()) continue;
    if (arguments.size() > kMostNamed) arguments.clear();
    arguments.insert(arguments.begin(), {"--literal-pathspecs", "ls-files", "-z", "--"});
    const GitCommand git(caller, work_tree + "/.git", work_tree);
    for (const std::string& file : git.WithTimeLimit().List(arguments, '\0')) {
      for (std::string above = AbsolutePath(file, work_tree); above.size() > top.size();
           above = ParentOf(above))
        ignored.erase(above);
    }
  }
}

std::set<std::string> AskIgnored(const Caller& caller, const std::string& git_folder,
                                 const std::string& top, const std::vector<std::string>& folders) {
  std::string asked;
  for (const std::string& folder : folders)
    absl::StrAppend(&asked, ".", folder.substr(top.size()), absl::string_view("/\0", 2));
  // With the index, each question would take a pass over all of it.
  std::set<std::string> ignored;
  for (const std::string& folder :
       GitCommand(caller, git_folder, top)
           .WithTimeLimit()
           .List({"check-ignore", "--no-index", "-z", "--stdin"}, '\0', asked))
    ignored.insert(AbsolutePath(folder, top));
  return ignored;
}

}  // namespace

std::set<std::string> FindIgnoredFolders(const Caller& caller, const std::string& root,
                                         const std::vector<std::string>& folders) {
  if (folders.empty()) return {};
  std::optional<Repository> repository = FindRepository(caller, root);
  // All of a workspace in an ignored folder would be left out.
  if (repository && (!IsGitFolder(repository->own) ||
                     (repository->top != root &&
                      !AskIgnored(caller, repository->own, repository->top, {root}).empty())))
    repository.reset();
  std::set<std::string> ignored =
      repository ? AskIgnored(caller, repository->own, repository->top, folders)
                 : FindFoldersIgnoredByFiles(caller, root, folders);
  KeepTrackedFolders(caller, repository ? repository->top : root, ignored);
  return ignored;
}

std::set<std::string> FindFoldersIgnoredByFiles(const Caller& caller, const std::string& root,
                                                const std::vector<std::string>& folders) {
  const absl::StatusOr<RefView> empty = RefView::Create(caller, {});
  return empty.ok() ? AskIgnored(caller, empty->git().git_folder(), root, folders)
                    : std::set<std::string>();
}

}  // namespace picket
