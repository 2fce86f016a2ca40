#include "sandbox-launcher/review/pending_work.h"

#include <absl/strings/match.h>
#include <fcntl.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/git/ignored_folders.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/snapshots/scan.h"

namespace picket {

namespace {

// A folder that the workload adds also counts if a .gitignore of its own names it.
std::set<std::string> FindIgnored(const Caller& caller, const ChangeLayer& layer,
                                  const std::vector<Change>& changes) {
  std::set<std::string> folders;
  std::vector<std::string> added;
  bool has_own_rules = false;
  for (const Change& change : changes) {
    if (change.unit != Change::Unit::kNone || absl::StrContains(change.path + "/", "/.git/"))
      continue;
    const bool is_folder = change.workload.is_folder() || change.host.is_folder();
    for (std::string folder = is_folder ? change.path : ParentOf(change.path);
         folder.size() > layer.host.size() && folders.insert(folder).second;)
      folder = ParentOf(folder);
    if (change.workload.is_folder() && !change.host.exists()) added.push_back(change.source);
    has_own_rules |= NameOf(change.path) == ".gitignore";
  }
  std::set<std::string> ignored =
      FindIgnoredFolders(caller, layer.host, {folders.begin(), folders.end()});
  if (!has_own_rules) return ignored;
  for (const std::string& source : FindFoldersIgnoredByFiles(caller, layer.upper(), added))
    ignored.insert(layer.host + source.substr(layer.upper().size()));
  return ignored;
}

void MarkIgnoredFolders(const Caller& caller, const ChangeLayer& layer,
                        std::vector<Change>& changes) {
  const std::set<std::string> ignored = FindIgnored(caller, layer, changes);
  if (ignored.empty()) return;
  for (Change& change : changes) {
    for (std::string folder = change.path; folder.size() > layer.host.size();
         folder = ParentOf(folder)) {
      if (!ignored.contains(folder)) continue;
      change.unit = Change::Unit::kIgnoredFolder;
      change.unit_path = folder;
    }
  }
}

bool IsAsCommitted(const Change& change, const std::string& blob) {
  if (blob.empty() || !change.workload.has_content())
    return blob.empty() && !change.workload.exists();
  const absl::StatusOr<Fd> file = OpenContent(change.source, change.workload.mode);
  const absl::StatusOr<std::string> bytes =
      file.ok() ? ReadAll(file->get(), change.path, kLargestCopy) : file.status();
  return bytes.ok() && BlobIdOf(*bytes, blob.size()) == blob;
}

// A folder goes with the files in it, if those all go the same way.
void MarkCommitted(const RepositoryChanges& repository, std::vector<Change>& changes) {
  if (repository.committed.empty()) return;
  std::map<std::string, const Change*> ways;  // by folder; null where they differ
  const auto is_folder = [](const Change& change) {
    return change.workload.is_folder() || change.host.is_folder();
  };
  for (Change& change : changes) {
    if (is_folder(change)) continue;
    if (const auto file = repository.committed.find(change.path);
        file != repository.committed.end() && change.unit == Change::Unit::kNone && !change.held &&
        IsAsCommitted(change, file->second.blob)) {
      change.is_committed = true;
      change.ref = file->second.ref;
    }
    for (std::string folder = ParentOf(change.path); folder != "/"; folder = ParentOf(folder)) {
      const auto [way, is_new] = ways.emplace(folder, &change);
      if (!change.is_committed || (way->second != nullptr && way->second->ref != change.ref))
        way->second = nullptr;
    }
  }
  for (Change& change : changes) {
    const auto way = ways.find(change.path);
    if (!is_folder(change) || change.host.is_folder() == change.workload.is_folder() ||
        way == ways.end() || way->second == nullptr)
      continue;
    change.is_committed = true;
    change.ref = way->second->ref;
  }
}

}  // namespace

absl::StatusOr<PendingWork> PendingWork::Load(const Caller& caller, const PersistentState& kept,
                                              ContentStore& store) {
  PendingWork work{LayersOf(kept)};
  if (work.layers.empty())
    return absl::NotFoundError(absl::StrCat(Quoted(kept.name()), " has no pending changes"));
  for (size_t index = 0; index < work.layers.size(); ++index) {
    const ChangeLayer& layer = work.layers[index];
    if (!layer.held && !layer.host.starts_with('/'))
      return Error("the changes in ", kept.path(), " have lost the note of their workspace; copy ",
                   "what you need from there, and then: picket rm ", kept.name());
    if (const absl::StatusOr<Fd> top = OpenWithoutLinks(AT_FDCWD, layer.host + "/", O_PATH);
        !top.ok())
      return Error("the workspace of ", Quoted(kept.name()), ": ", top.status().message());
    ASSIGN_OR_RETURN(LayerChanges found, FindChanges(caller, kept, layer, store));
    if (layer.host == kept.workspace) MarkIgnoredFolders(caller, layer, found.changes);
    for (Change& change : found.changes) {
      change.layer = index;
      work.changes.push_back(std::move(change));
    }
    for (const ChangedRepository& repository : found.repositories)
      work.repositories.push_back(FindRefChanges(caller, kept, store, repository));
  }
  for (const RepositoryChanges& repository : work.repositories)
    MarkCommitted(repository, work.changes);
  return work;
}

std::vector<ChangeGroup> PendingWork::Groups() const {
  std::vector<ChangeGroup> groups;
  std::map<std::string, size_t> units;
  for (const Change& change : changes) {
    const bool is_alone = change.unit == Change::Unit::kNone;
    const size_t index =
        is_alone ? groups.size() : units.emplace(change.unit_path, groups.size()).first->second;
    if (index == groups.size()) groups.push_back({is_alone ? change.path : change.unit_path});
    groups[index].changes.push_back(&change);
  }
  return groups;
}

std::vector<std::string> PendingWork::Paths() const {
  std::vector<std::string> paths;
  paths.reserve(changes.size());
  for (const Change& change : changes) paths.push_back(change.path);
  for (const RepositoryChanges& repository : repositories) {
    for (const RefChange& ref : repository.refs) paths.push_back(ref.update.path());
  }
  return paths;
}

absl::StatusOr<PendingCount> Settle(const Caller& caller, PersistentState& kept,
                                    ContentStore& store, bool applied) {
  const absl::StatusOr<PendingWork> work = PendingWork::Load(caller, kept, store);
  if (absl::IsNotFound(work.status())) return PendingCount();
  RETURN_IF_ERROR(work.status());
  PendingCount count;
  for (const ChangeGroup& group : work->Groups())
    ++(group.changes[0]->held ? count.held : count.reviewed);
  PruneOptions prune;
  for (const RepositoryChanges& repository : work->repositories) {
    const bool is_needed =
        !repository.error.empty() || std::ranges::any_of(repository.refs, &RefChange::has_work) ||
        std::ranges::any_of(work->changes, [&repository](const Change& change) {
          return (change.is_committed && repository.committed.contains(change.path)) ||
                 IsWithin(change.path, repository.git_folder + "/worktrees");
        });
    const bool stays = is_needed || (!applied && !repository.refs.empty());
    // An index that the host's commits have left behind would have the next run revert them.
    if (!stays && (applied || repository.host_has_moved))
      prune.git_folders.insert(repository.git_folder);
    if (stays) count.reviewed += repository.error.empty() ? repository.refs.size() : 1;
  }
  for (const ChangeLayer& layer : work->layers) {
    if ((layer.held ? count.held : count.reviewed) > 0)
      RETURN_IF_ERROR(FindChanges(caller, kept, layer, store, &prune).status());
  }
  if (count.total() == 0) return count;
  kept.settled = true;
  kept.bases.clear();
  RETURN_IF_ERROR(kept.Save());
  unlink(StartSnapshotOf(kept).c_str());
  return count;
}

std::vector<std::string> EmptyParts(const PendingCount& count) {
  std::vector<std::string> parts;
  if (count.reviewed == 0) parts.emplace_back(kChangesPart);
  if (count.held == 0) parts.emplace_back(kHeldPart);
  return parts;
}

}  // namespace picket
