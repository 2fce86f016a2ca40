#include "sandbox-launcher/review/apply.h"

#include <fcntl.h>
#include <sys/file.h>

#include <string>
#include <vector>

#include "base/files.h"
#include "cli/command.h"
#include "cli/pending.h"

namespace picket {

namespace {

struct ApplyFlags {
  std::string id;
  std::vector<std::string> paths;
  bool flagged = false;
  bool force = false;
};

absl::Status ApplyChanges(const Caller& caller, const ApplyFlags& flags) {
  ASSIGN_OR_RETURN(const std::string id, ActAsCaller(caller, flags.id));
  ASSIGN_OR_RETURN(PersistentState kept, PersistentState::Find(caller, id));
  RETURN_IF_ERROR(kept.Lock());
  ASSIGN_OR_RETURN(ContentStore store, OpenStore(caller, id));
  // Two sandboxes may have changes to one tree.
  const absl::StatusOr<Fd> workspace = Open(kept.workspace, O_RDONLY | O_DIRECTORY);
  if (workspace.ok())
    RETURN_IF_ERROR(Check(flock(workspace->get(), LOCK_EX), "cannot lock ", kept.workspace));
  // After a run that was killed, the bases must be noted before the host changes.
  if (!kept.settled) RETURN_IF_ERROR(Settle(caller, kept, store).status());
  ASSIGN_OR_RETURN(PendingWork work, PendingWork::Load(caller, kept, store));
  ASSIGN_OR_RETURN(std::vector<std::string> chosen,
                   ChosenPaths(flags.paths, kept.workspace, work.Paths()));
  const absl::Status applied =
      Apply(caller, kept, store, std::move(work), {std::move(chosen), flags.flagged, flags.force});
  // Whatever was missing, it was not the sandbox.
  return absl::IsNotFound(applied) ? Error(applied.message()) : applied;
}

}  // namespace

int ApplyCommand(const Invocation& invocation) {
  ApplyFlags flags;
  const absl::Status parsed =
      Options("apply",
              "Carry a sandbox's changes into its workspace. A flagged file or ref is held back "
              "unless it "
              "is named.")
          .Flag("--flagged", flags.flagged, "Take the flagged files and refs too")
          .Flag("--force", flags.force, "Overwrite the host's files where they cannot be merged")
          .Argument("ID", flags.id, "A sandbox's ID, or last")
          .Arguments("PATH", flags.paths, "Only these files, folders and refs", false)
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  return Conclude(ApplyChanges(invocation.caller, flags), invocation.caller, flags.id);
}

}  // namespace picket
