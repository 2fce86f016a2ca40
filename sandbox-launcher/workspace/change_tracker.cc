#include "sandbox-launcher/workspace/change_tracker.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/acting_user.h"
#include "sandbox-launcher/review/held_changes.h"
#include "sandbox-launcher/review/pending_work.h"
#include "sandbox-launcher/undo/prune.h"
#include "sandbox-launcher/user_rights.h"
#include "sandbox-launcher/workspace/shown_path.h"

namespace picket {

absl::Status ChangeTracker::ReviewWorkspace(bool keeps, MountPlan& mount_plan) {
  if (!kept_) return Error("nothing is kept for review");
  reviewed_.push_back(mount_plan.anchors.workspace);
  return review_.emplace(caller_, *kept_).CoverWorkspace(keeps, mount_plan);
}

absl::Status ChangeTracker::ReviewGitFolder(const std::string& folder, MountPlan& mount_plan) {
  if (!review_) return Error("the workspace is not under review");
  reviewed_.push_back(folder);
  return review_->CoverGitFolder(folder, mount_plan);
}

absl::Status ChangeTracker::Prepare(const Policy& policy,
                                    const std::optional<Repository>& repository,
                                    const UserGitSettings& settings, MountPlan& mount_plan) {
  mount_plan_ = &mount_plan;
  const std::string& workspace = mount_plan.anchors.workspace;
  if (review_) RETURN_IF_ERROR(review_->StartSnapshot(repository ? repository->common : ""));
  if (policy.undo &&
      policy.workspace_mode.value_or(WorkspaceMode::kDirect) == WorkspaceMode::kDirect) {
    std::vector<std::string> roots = {workspace};
    if (repository && !IsWithin(repository->common, workspace) &&
        !IsWithin(workspace, repository->common))
      roots.push_back(repository->common);
    ASSIGN_OR_RETURN(undo_, UndoableRun::Start(caller_, sandbox_, std::move(roots), reporter_));
  }
  if (!policy.protects_git) return absl::OkStatus();
  guard_.emplace(caller_, settings, mount_plan, reviewed_, reporter_);
  if (!guard_->roots().paths().empty()) return guard_->Protect(policy, mount_plan);
  guard_.reset();
  return absl::OkStatus();
}

void ChangeTracker::Poll() {
  const ServedRights served;
  const ActingUser acting(*mount_plan_);
  guard_->Poll();
  will_poll_ = false;
  if (has_processes_) PollSoon();
}

void ChangeTracker::PollSoon() {
  will_poll_ = true;
  loop_->After(absl::Milliseconds(500), [this] { Poll(); });
}

void ChangeTracker::NoteProcesses(bool any) {
  has_processes_ = any;
  if (any && !will_poll_ && guard_ && guard_->needs_polling()) Poll();
}

absl::Status ChangeTracker::Begin(const std::string& trail, EventLoop& loop) {
  trail_ = trail;
  loop_ = &loop;
  if (guard_ && guard_->needs_polling()) PollSoon();
  if (undo_) RETURN_IF_ERROR(undo_->NoteTrail(trail));
  if (!review_ || !kept_) return absl::OkStatus();
  kept_->trails.push_back(trail);
  return kept_->Save();
}

absl::Status ChangeTracker::Finish(RunResult& result) {
  if (review_) review_->StopSnapshot();
  std::vector<HeldChange> held;
  absl::Status finished = guard_ ? guard_->Finish(trail_, held) : absl::OkStatus();
  if (undo_)
    finished.Update(undo_->Finish(guard_ ? guard_->copies().BeforeCollecting() : PlaceFiles()));
  undo_.reset();
  finished.Update(Keep(held, result));
  return finished;
}

// Held changes exist nowhere else, so an `apply` of an earlier run's is waited for.
absl::StatusOr<PersistentState> ChangeTracker::ClaimWhenFree() const {
  for (bool told = false;; absl::SleepFor(absl::Milliseconds(100))) {
    absl::StatusOr<PersistentState> kept = PersistentState::Claim(caller_, sandbox_);
    if (!absl::IsUnavailable(kept.status())) return kept;
    if (!std::exchange(told, true))
      reporter_.Tell(absl::StrCat("waiting to keep held changes, since ", kept.status().message()));
  }
}

absl::Status ChangeTracker::Keep(const std::vector<HeldChange>& held, RunResult& result) {
  if (!kept_ && !held.empty()) {
    ASSIGN_OR_RETURN(kept_, ClaimWhenFree());
  }
  if (!kept_) return absl::OkStatus();
  PersistentState& kept = *kept_;
  if (held.empty() && !review_) return kept.RemoveParts({});
  if (!held.empty() && !review_) {
    if (!kept.Has(kChangesPart)) {
      kept.workspace = guard_ ? guard_->roots().OnHost(mount_plan_->anchors.workspace) : "";
      kept.last_start_ns = start_ns_;
    }
    kept.trails.push_back(trail_);
    RETURN_IF_ERROR(kept.Save());
  }
  PendingCount pending;
  {
    const UserRights rights(caller_);
    ASSIGN_OR_RETURN(ContentStore store, ContentStore::Open(caller_));
    if (!held.empty()) RETURN_IF_ERROR(SaveHeldChanges(kept, store, held));
    ASSIGN_OR_RETURN(pending, Settle(caller_, kept, store));
    PruneCopiesIfDue(caller_, std::move(store)).IgnoreError();
  }
  if (review_ || pending.total() > 0) result.pending = pending.total();
  if (!held.empty()) TellHeld(held);
  if (review_ && pending.reviewed > 0 && !trail_.empty())
    reporter_.Tell(absl::StrCat(Counted(pending.total(), "change"),
                                " to review; next: picket diff ", sandbox_, ", then picket apply ",
                                sandbox_, " or picket discard ", sandbox_));
  return kept.RemoveParts(EmptyParts(pending));
}

void ChangeTracker::TellHeld(const std::vector<HeldChange>& held) const {
  std::vector<std::string> names;
  names.reserve(held.size());
  for (const HeldChange& change : held)
    names.push_back(ShownPath(change.path, mount_plan_->anchors.workspace) +
                    (change.detail.empty() ? "" : absl::StrCat(" (", change.detail, ")")));
  reporter_.Tell(absl::StrCat("held back what git on the host could run: ", FirstFew(names, 5),
                              "; next: picket diff ", sandbox_, ", then picket apply --flagged ",
                              sandbox_, " or picket discard ", sandbox_));
}

}  // namespace picket
