// Follows what a run changes, from before its start to its end: what waits for review, what can be
// undone, and what is held back from the host's git.
#ifndef PICKET_SANDBOX_LAUNCHER_WORKSPACE_CHANGE_TRACKER_H_
#define PICKET_SANDBOX_LAUNCHER_WORKSPACE_CHANGE_TRACKER_H_

#include <absl/time/clock.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "audit/trail/run_result.h"
#include "base/event_loop.h"
#include "sandbox-launcher/git/git_guard.h"
#include "sandbox-launcher/review/reviewed_run.h"
#include "sandbox-launcher/undo/undoable_run.h"

namespace picket {

class ChangeTracker {
 public:
  // It claims `kept` if that is empty, and there is something to keep.
  ChangeTracker(const Caller& caller, const std::string& sandbox,
                std::optional<PersistentState>& kept, Reporter& reporter)
      : caller_(caller), sandbox_(sandbox), kept_(kept), reporter_(reporter) {}

  // `kept` must be claimed for these two.
  absl::Status ReviewWorkspace(bool keeps, MountPlan& mount_plan);
  absl::Status ReviewGitFolder(const std::string& folder, MountPlan& mount_plan);
  // Whether the view has the pending changes of an earlier run.
  bool continues() const { return review_ && review_->continues(); }

  // Once the mounts and the fences of rules are planned.
  absl::Status Prepare(const Policy& policy, const std::optional<Repository>& repository,
                       const UserGitSettings& settings, MountPlan& mount_plan);
  absl::Status Begin(const std::string& trail, EventLoop& loop);
  // While the sandbox has no process, nothing wakes up to follow it. Call it before one starts.
  void NoteProcesses(bool any);
  absl::Status Finish(RunResult& result);

 private:
  void Poll();
  void PollSoon();
  absl::StatusOr<PersistentState> ClaimWhenFree() const;
  absl::Status Keep(const std::vector<HeldChange>& held, RunResult& result);
  void TellHeld(const std::vector<HeldChange>& held) const;

  const Caller& caller_;
  const std::string& sandbox_;
  std::optional<PersistentState>& kept_;
  Reporter& reporter_;
  const int64_t start_ns_ = absl::ToUnixNanos(absl::Now());
  const MountPlan* mount_plan_ = nullptr;
  std::vector<std::string> reviewed_;
  std::optional<ReviewedRun> review_;
  std::optional<UndoableRun> undo_;
  std::optional<GitGuard> guard_;
  std::string trail_;
  EventLoop* loop_ = nullptr;
  bool has_processes_ = true;
  bool will_poll_ = false;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_WORKSPACE_CHANGE_TRACKER_H_
