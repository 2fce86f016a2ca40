// Restores what a run or an apply changed, and takes that back again. It tells the user as it goes.
#ifndef PICKET_SANDBOX_LAUNCHER_UNDO_UNDO_H_
#define PICKET_SANDBOX_LAUNCHER_UNDO_UNDO_H_

#include <functional>
#include <string>
#include <vector>

#include "sandbox-launcher/undo/history.h"

namespace picket {

struct UndoRequest {
  std::string sandbox;
  std::string options;  // that choose the run, for a hint
  bool force = false;
  // Returns the paths that the user has chosen, given the workspace and all that could be.
  std::function<absl::StatusOr<std::vector<std::string>>(const std::string&,
                                                         const std::vector<std::string>&)>
      choose;
};

// Where all that was chosen has been undone already, this undoes the undo.
absl::Status Undo(const Caller& caller, ContentStore& store, RunHistory& history,
                  const UndoRequest& request);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_UNDO_UNDO_H_
