// Plans the reverse of edits and of changes to refs, as far as nobody has changed them since.
#ifndef PICKET_SANDBOX_LAUNCHER_UNDO_REVERSAL_H_
#define PICKET_SANDBOX_LAUNCHER_UNDO_REVERSAL_H_

#include <set>
#include <string>
#include <vector>

#include "sandbox-launcher/undo/history.h"

namespace picket {

struct Reversal {
  bool empty() const { return edits.empty() && refs.empty(); }

  std::vector<FileEdit> edits;
  std::vector<RefUpdate> refs;
  // Paths and refs that have changed since.
  std::vector<std::string> kept;
  // Git folders whose index goes back as a file, and so must not follow the refs too.
  std::set<std::string> restored_indexes;
};

// `done` has the edits and the changes to refs, each the oldest first. With `force`, what has
// changed since goes back too.
Reversal PlanReversal(const Caller& caller, const ContentStore& store, const Action& done,
                      bool force);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_UNDO_REVERSAL_H_
