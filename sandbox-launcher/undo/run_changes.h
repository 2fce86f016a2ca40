// Sorts what changed during a direct run: the workload's from the user's, and files from refs.
#ifndef PICKET_SANDBOX_LAUNCHER_UNDO_RUN_CHANGES_H_
#define PICKET_SANDBOX_LAUNCHER_UNDO_RUN_CHANGES_H_

#include <map>
#include <string>
#include <vector>

#include "sandbox-launcher/git/ref_view.h"
#include "sandbox-launcher/undo/history.h"

namespace picket {

struct RunChanges {
  std::vector<FileEdit> edits;
  std::vector<RefUpdate> refs;
  // What the trail shows to be the user's doing, in whole or in part.
  std::vector<FileEdit> users_edits;
  std::vector<RefUpdate> users_refs;
  // Objects are never deleted, since later commits may need them. These are the ones that the run
  // removed or damaged, and all that a repository had whose refs it changed.
  std::vector<FileEntry> lost_objects;
  std::vector<FileEntry> objects;
  // By git folder: a view with the objects of both before and after, and the refs as they were.
  std::map<std::string, std::pair<RefView, RefState>> repositories;
  bool tells_user_from_workload = true;
};

// A run that has not finished gets its edits by comparing with what is there now.
absl::StatusOr<RunChanges> FindRunChanges(const Caller& caller, ContentStore& store,
                                          const RunHistory& history, Action& run);

// One line on what the run's snapshots have no copy of, or nothing.
std::string DescribeLeftOut(const Action& run);

// Whether two files of git's index list the same content. They also hold times, which `git status`
// refreshes.
bool ListSameFiles(const Caller& caller, const std::string& git_folder,
                   const absl::StatusOr<Fd>& one, const absl::StatusOr<Fd>& other);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_UNDO_RUN_CHANGES_H_
