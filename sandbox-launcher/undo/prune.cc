#include "sandbox-launcher/undo/prune.h"

#include <absl/container/flat_hash_set.h>
#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/file.h>

#include <string>
#include <vector>

#include "base/files.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/snapshots/scan.h"
#include "sandbox-launcher/undo/history.h"
#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

namespace {

constexpr absl::Duration kCopiesKeptFor = absl::Hours(14 * 24);

absl::Duration AgeOf(const std::string& path) {
  return absl::Now() - absl::FromUnixNanos(Examine(path).stamp.modified_ns);
}

std::vector<std::string> PathsIn(const std::string& folder) {
  std::vector<std::string> paths = ListFolder(folder);
  for (std::string& path : paths) path.insert(0, folder + "/");
  return paths;
}

// Returns the folders of those that stay.
absl::StatusOr<std::vector<std::string>> RemoveOldRuns(const ContentStore& store) {
  std::vector<std::string> left;
  for (const std::string& sandbox : PathsIn(absl::StrCat(store.path(), "/", kStoredRuns))) {
    for (const std::string& run : PathsIn(sandbox)) {
      const absl::StatusOr<Fd> lock = Open(run, O_RDONLY);
      if (AgeOf(run) > kCopiesKeptFor && lock.ok() && flock(lock->get(), LOCK_EX | LOCK_NB) == 0)
        RETURN_IF_ERROR(RemoveTree(run));
      else
        left.push_back(run);
    }
    rmdir(sandbox.c_str());
  }
  return left;
}

absl::Status PruneCopies(const Caller& caller, ContentStore& store) {
  if (!store.TryToLockAlone()) return absl::OkStatus();
  RETURN_IF_ERROR(RemoveTree(absl::StrCat(store.path(), "/", kStoredDrafts)));
  ASSIGN_OR_RETURN(std::vector<std::string> folders, RemoveOldRuns(store));
  folders.push_back(absl::StrCat(store.path(), "/", kStoredScans));
  for (const std::string& scan : PathsIn(folders.back())) {
    if (AgeOf(scan) > kCopiesKeptFor) unlink(scan.c_str());
  }
  for (const std::string& name : PersistentState::Names(caller)) {
    for (const char* part : {kChangesPart, kGitChangesFolder, kHeldPart})
      folders.push_back(absl::StrCat(PersistentState::FolderOf(caller), "/", name, "/", part));
  }
  absl::flat_hash_set<std::string> needed;
  for (const std::string& folder : folders) {
    for (const std::string& file : PathsIn(folder)) {
      if (!file.ends_with(kEntriesSuffix)) continue;
      ASSIGN_OR_RETURN(const std::vector<FileEntry> entries, LoadEntries(file));
      for (const FileEntry& entry : entries) {
        if (entry.version.is_hashed()) needed.insert(store.FileOf(entry.version));
      }
    }
  }
  for (const std::string& folder : PathsIn(absl::StrCat(store.path(), "/", kStoredContent))) {
    for (const std::string& file : PathsIn(folder)) {
      if (!needed.contains(file)) unlink(file.c_str());
    }
    rmdir(folder.c_str());
  }
  return ReplaceFile(store.path() + "/pruned", "", 0600);
}

}  // namespace

absl::Status PruneCopiesIfDue(const Caller& caller, ContentStore store) {
  return AgeOf(store.path() + "/pruned") > absl::Hours(1) ? PruneCopies(caller, store)
                                                          : absl::OkStatus();
}

absl::StatusOr<bool> ForgetRuns(const Caller& caller, ContentStore store,
                                const std::string& sandbox, const std::string& workspace) {
  bool had_runs = false;
  ForgetScans(store, workspace);
  while (true) {
    absl::StatusOr<RunHistory> history = RunHistory::Find(store, sandbox);
    if (!history.ok()) break;
    had_runs = true;
    RETURN_IF_ERROR(history->Lock());
    for (const Action& action : history->Load().value_or(std::vector<Action>())) {
      for (const std::string& root : {action.workspace, action.workspace + "/.git"})
        ForgetScans(store, root);
    }
    RETURN_IF_ERROR(RemoveTree(history->path()));
  }
  RETURN_IF_ERROR(PruneCopies(caller, store));
  return had_runs;
}

}  // namespace picket
