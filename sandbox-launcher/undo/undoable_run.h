// Takes a snapshot before a direct run and one after it, and keeps what differs.
#ifndef PICKET_SANDBOX_LAUNCHER_UNDO_UNDOABLE_RUN_H_
#define PICKET_SANDBOX_LAUNCHER_UNDO_UNDOABLE_RUN_H_

#include <string>
#include <utility>
#include <vector>

#include "sandbox-launcher/git/place_files.h"
#include "sandbox-launcher/supervisor/reporter.h"
#include "sandbox-launcher/undo/history.h"

namespace picket {

class UndoableRun {
 public:
  // Call it before anything of Picket's is put into `roots`. The first is the workspace.
  static absl::StatusOr<UndoableRun> Start(const Caller& caller, const std::string& sandbox,
                                           std::vector<std::string> roots, Reporter& reporter);
  absl::Status NoteTrail(const std::string& trail);
  // `copied` are the places of git's of which the workload had only a copy. What has changed there
  // is the user's, but for the step from the file that is given.
  absl::Status Finish(const PlaceFiles& copied);

 private:
  UndoableRun(const Caller& caller, std::string sandbox, RunHistory history, Reporter& reporter)
      : caller_(&caller),
        sandbox_(std::move(sandbox)),
        history_(std::move(history)),
        reporter_(&reporter) {}

  const Caller* caller_;
  std::string sandbox_;
  RunHistory history_;
  Reporter* reporter_;
  Action action_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_UNDO_UNDOABLE_RUN_H_
