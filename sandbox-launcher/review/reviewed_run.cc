#include "sandbox-launcher/review/reviewed_run.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <array>
#include <csignal>
#include <string>
#include <utility>

#include "base/child.h"
#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/review/overlay.h"
#include "sandbox-launcher/review/pending_work.h"
#include "sandbox-launcher/snapshots/scan.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

absl::Status ReviewedRun::CoverWorkspace(bool keeps, MountPlan& mount_plan) {
  const std::string& workspace = mount_plan.anchors.workspace;
  const std::string& name = kept_.name();
  if (kept_.Has(kChangesPart)) {
    ASSIGN_OR_RETURN(const PendingCount pending, [this]() -> absl::StatusOr<PendingCount> {
      const UserRights rights(caller_);
      ASSIGN_OR_RETURN(ContentStore store, ContentStore::Open(caller_));
      return Settle(caller_, kept_, store);
    }());
    const std::string choices =
        absl::StrCat("; next: picket apply ", name, " or picket discard ", name);
    if (pending.reviewed > 0 && kept_.workspace != workspace)
      return Error(Quoted(name), " has pending changes to ", kept_.workspace, choices);
    if (pending.reviewed > 0 && !keeps)
      return Error(Quoted(name), " has pending changes", choices, ", or go on with them by --keep");
    continues_ = pending.reviewed > 0;
    if (!continues_) {
      RETURN_IF_ERROR(RemoveTree(absl::StrCat(kept_.path(), "/", kChangesPart)));
      kept_.bases.clear();
      kept_.git_folder.clear();
    }
  }
  kept_.workspace = workspace;
  kept_.last_start_ns = absl::ToUnixNanos(absl::Now());
  kept_.settled = false;
  // First, so that changes are never without their note.
  RETURN_IF_ERROR(kept_.Save());
  ASSIGN_OR_RETURN(const std::string changes, kept_.Part(kChangesPart));
  ASSIGN_OR_RETURN(
      Fd overlay, MakeOverlay(mount_plan.MountOf(workspace)->tree, changes, caller_.state.stage()));
  mount_plan.Add({.path = workspace, .writable = true, .tree = std::move(overlay)});
  return absl::OkStatus();
}

absl::Status ReviewedRun::CoverGitFolder(const std::string& folder, MountPlan& mount_plan) {
  if (!kept_.git_folder.empty() && kept_.git_folder != folder)
    return Error(Quoted(kept_.name()), " has pending changes to another repository, ",
                 kept_.git_folder);
  kept_.git_folder = folder;
  RETURN_IF_ERROR(kept_.Save());
  ASSIGN_OR_RETURN(const std::string changes, kept_.Part(kGitChangesFolder));
  ASSIGN_OR_RETURN(const Fd tree, CloneFor(mount_plan, folder, true));
  ASSIGN_OR_RETURN(Fd overlay, MakeOverlay(tree, changes, caller_.state.stage()));
  mount_plan.Add({.path = folder, .writable = true, .tree = std::move(overlay)});
  return absl::OkStatus();
}

absl::Status ReviewedRun::TakeSnapshot(const std::string& git_folder) const {
  ASSIGN_OR_RETURN(const Fd nothing, Open("/dev/null", O_RDWR));
  const int quiet = nothing.get();
  RETURN_IF_ERROR(PrepareForExec(std::array{quiet, quiet, quiet}));
  RETURN_IF_ERROR(BecomeUser(caller_.uid, caller_.gid, caller_.groups));
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  ASSIGN_OR_RETURN(ContentStore store, ContentStore::Open(caller_));
  const std::string file = StartSnapshotOf(kept_);
  ScanOptions options{.roots = {git_folder}, .without_git_objects = true};
  if (!git_folder.empty()) ScanInto(caller_, store, options, file).IgnoreError();
  setpriority(PRIO_PROCESS, 0, 10);
  options.roots = {kept_.workspace};
  // Or it would compete with the start.
  options.on_large = [] { absl::SleepFor(absl::Milliseconds(250)); };
  if (!kept_.git_folder.empty() && !IsWithin(kept_.workspace, kept_.git_folder))
    options.roots.push_back(kept_.git_folder);
  return ScanInto(caller_, store, options, file);
}

// Without it, a file that both sides change is a conflict, so a failure loses nothing.
absl::Status ReviewedRun::StartSnapshot(const std::string& git_folder) {
  scanner_ = fork();
  if (scanner_ == 0) _exit(TakeSnapshot(git_folder).ok() ? 0 : 1);
  return Check(scanner_, "cannot start a process");
}

void ReviewedRun::StopSnapshot() {
  if (scanner_ <= 0) return;
  kill(scanner_, SIGKILL);
  WaitFor(std::exchange(scanner_, 0));
}

}  // namespace picket
