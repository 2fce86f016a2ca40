// What a run, and the commands that followed it, did to the host's files.
#ifndef PICKET_SANDBOX_LAUNCHER_UNDO_HISTORY_H_
#define PICKET_SANDBOX_LAUNCHER_UNDO_HISTORY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "sandbox-launcher/git/refs.h"
#include "sandbox-launcher/snapshots/content_store.h"

namespace picket {

struct Action {
  enum class Kind { kRun, kApply, kUndo, kRedo };

  Kind kind = Kind::kRun;
  // A run that has not finished has no edits, but a snapshot of its start. Any other action is
  // recorded before it begins, so only some of it may have been carried out.
  bool finished = false;
  std::string workspace;
  std::string trail;
  std::vector<std::string> roots;  // of a run's snapshots
  std::vector<RefUpdate> refs;
  std::vector<FileEdit> edits;
  size_t number = 0;
};

class RunHistory {
 public:
  // That of a run of the sandbox which began then or later, or else a new one. It is locked.
  static absl::StatusOr<RunHistory> Claim(const ContentStore& store, const std::string& sandbox,
                                          int64_t start_ns);
  // That of the newest run, or of one so many `earlier`. Fails with NotFound.
  static absl::StatusOr<RunHistory> Find(const ContentStore& store, const std::string& sandbox,
                                         size_t earlier = 0);
  static absl::Status NoSuchRun(const std::string& sandbox, size_t runs);
  static std::vector<std::string> Sandboxes(const Caller& caller);

  // Fails while the run, or another command, uses it.
  absl::Status Lock();
  // The oldest first.
  absl::StatusOr<std::vector<Action>> Load() const;
  // Numbers it, if it is new.
  absl::Status Save(Action& action) const;
  absl::Status MarkFinished(Action& action) const;
  // Saves it with copies of all that it is about to replace, and returns once those are on disk.
  absl::Status Begin(const Caller& caller, ContentStore& store, Action& action) const;

  // Objects that a change of refs would have left for git to prune.
  std::vector<std::string> PacksOf(const std::string& git_folder) const;

  std::string start_file() const;
  const std::string& path() const { return path_; }

 private:
  absl::Status SaveNote(const Action& action) const;
  absl::Status SaveDroppedObjects(const Caller& caller, const Action& action) const;
  std::string FileOf(size_t number, absl::string_view part) const;

  std::string sandbox_;
  std::string path_;
  Fd lock_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_UNDO_HISTORY_H_
