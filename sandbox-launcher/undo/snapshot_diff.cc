#include "sandbox-launcher/undo/snapshot_diff.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/stable_sort.h"
#include "sandbox-launcher/snapshots/scan.h"

namespace picket {

namespace {

// Each git folder with a change, and whether its refs have one.
std::map<std::string, bool> ChangedGitFolders(const Snapshot& before,
                                              const std::vector<FileEdit>& edits) {
  std::map<std::string, bool> folders;
  std::set<std::string> others;
  for (const FileEdit& edit : edits) {
    for (std::string above = ParentOf(edit.path); above != "/"; above = ParentOf(above)) {
      if (others.contains(above)) continue;
      if (!folders.contains(above) &&
          (before.Find(above + "/HEAD") == nullptr || before.Find(above + "/objects") == nullptr))
        others.insert(above);
      else
        folders[above] |= HoldsRefs(edit.path.substr(above.size() + 1));
    }
  }
  return folders;
}

std::vector<FileEdit> CompareSnapshots(const Snapshot& before, const Snapshot& after) {
  std::vector<FileEdit> edits;
  auto old = before.entries().begin();
  auto fresh = after.entries().begin();
  while (old != before.entries().end() || fresh != after.entries().end()) {
    const bool has_old = old != before.entries().end();
    const bool has_fresh = fresh != after.entries().end();
    if (has_old && has_fresh && old->path == fresh->path) {
      if (!AreSame(old->version, fresh->version) || old->version.is_left_out() ||
          fresh->version.is_left_out())
        edits.push_back({old->path, old->version, fresh->version});
      ++old;
      ++fresh;
    } else if (has_old && (!has_fresh || PathLess(old->path, fresh->path))) {
      edits.push_back({old->path, old->version, after.Lookup(old->path)});
      ++old;
    } else {
      edits.push_back({fresh->path, before.Lookup(fresh->path), fresh->version});
      ++fresh;
    }
  }
  return edits;
}

}  // namespace

absl::StatusOr<std::vector<FileEdit>> CompareWithStart(const Caller& caller, ContentStore& store,
                                                       const RunHistory& history,
                                                       const Action& run) {
  ASSIGN_OR_RETURN(const Snapshot before, Snapshot::Load(history.start_file()));
  if (before.entries().empty()) return Error(history.start_file(), " is missing");
  ASSIGN_OR_RETURN(const Snapshot after, Rescan(caller, store, {run.roots}, before));
  std::vector<FileEdit> edits = CompareSnapshots(before, after);
  for (const auto& [folder, has_other_refs] : ChangedGitFolders(before, edits)) {
    for (const auto& [path, version] : before.Within(folder)) {
      if (has_other_refs || ParentOf(path) == folder || path.ends_with("/HEAD"))
        edits.push_back({path, version, after.Lookup(path)});
    }
  }
  StableSort(edits, PathLess, &FileEdit::path);
  edits.erase(std::ranges::unique(edits, {}, &FileEdit::path).begin(), edits.end());
  return edits;
}

}  // namespace picket
