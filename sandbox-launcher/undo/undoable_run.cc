#include "sandbox-launcher/undo/undoable_run.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "sandbox-launcher/snapshots/scan.h"
#include "sandbox-launcher/undo/prune.h"
#include "sandbox-launcher/undo/run_changes.h"
#include "sandbox-launcher/undo/snapshot_diff.h"
#include "sandbox-launcher/user_rights.h"
#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

namespace {

absl::Status LeaveOutUsersPart(const PlaceFiles& copied, ContentStore& store, FileEdit& edit) {
  const auto place = std::ranges::find_if(
      copied, [&edit](const auto& each) { return IsWithin(edit.path, each.first); });
  if (place == copied.end()) return absl::OkStatus();
  edit.before = edit.after;
  if (place->second.mode == 0 || !edit.after.exists()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Fd content, MemoryFile("picket-place", place->second.content));
  return store.Add(content, edit.path, edit.before);
}

}  // namespace

absl::StatusOr<UndoableRun> UndoableRun::Start(const Caller& caller, const std::string& sandbox,
                                               std::vector<std::string> roots, Reporter& reporter) {
  RETURN_IF_ERROR(PersistentState::MakeFolderFor(caller));
  const UserRights rights(caller);
  ASSIGN_OR_RETURN(ContentStore store, ContentStore::Open(caller));
  ASSIGN_OR_RETURN(RunHistory history,
                   RunHistory::Claim(store, sandbox, absl::ToUnixNanos(absl::Now())));
  const auto on_slow = [&reporter] {
    reporter.Tell("copying the workspace for undo; later runs copy only what has changed");
  };
  if (const absl::Status scanned =
          ScanInto(caller, store, {.roots = roots, .on_slow = on_slow}, history.start_file());
      !scanned.ok()) {
    RemoveTree(history.path()).IgnoreError();
    return Error("cannot keep copies for undo: ", scanned.message(), "; to run without: --no-undo");
  }
  UndoableRun run(caller, sandbox, std::move(history), reporter);
  run.action_ = {.workspace = roots.at(0), .roots = std::move(roots)};
  return run;
}

absl::Status UndoableRun::NoteTrail(const std::string& trail) {
  const UserRights rights(*caller_);
  action_.trail = trail;
  return history_.Save(action_);
}

absl::Status UndoableRun::Finish(const PlaceFiles& copied) {
  const UserRights rights(*caller_);
  if (action_.trail.empty()) return RemoveTree(history_.path());
  ASSIGN_OR_RETURN(ContentStore store, ContentStore::Open(*caller_));
  absl::StatusOr<std::vector<FileEdit>> edits =
      CompareWithStart(*caller_, store, history_, action_);
  if (!edits.ok()) {
    // The snapshot of the start stays, and is enough.
    reporter_->Tell(absl::StrCat("warning: cannot note how the run left the workspace (",
                                 edits.status().message(), "); undo will go by how it finds it"));
    return absl::OkStatus();
  }
  action_.edits = *std::move(edits);
  for (FileEdit& edit : action_.edits) RETURN_IF_ERROR(LeaveOutUsersPart(copied, store, edit));
  action_.finished = true;
  RETURN_IF_ERROR(history_.Save(action_));
  unlink(history_.start_file().c_str());
  if (std::ranges::any_of(action_.edits, [](const FileEdit& edit) {
        return !AreSame(edit.before, edit.after) && !edit.path.ends_with("/index");
      })) {
    const std::string left_out = DescribeLeftOut(action_);
    reporter_->Tell(absl::StrCat("to see what changed: picket diff ", sandbox_,
                                 "; to restore it: picket undo ", sandbox_,
                                 left_out.empty() ? "" : "; " + left_out));
  }
  return PruneCopiesIfDue(*caller_, std::move(store));
}

}  // namespace picket
