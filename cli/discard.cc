// `discard` and `rm`, which differ in how much of a kept sandbox they remove.
#include <string>
#include <vector>

#include "base/text.h"
#include "cli/command.h"
#include "cli/pending.h"
#include "sandbox-launcher/undo/prune.h"

namespace picket {

namespace {

absl::Status Discard(const Caller& caller, const std::string& typed) {
  ASSIGN_OR_RETURN(const std::string id, ActAsCaller(caller, typed));
  ASSIGN_OR_RETURN(PersistentState kept, PersistentState::Find(caller, id));
  RETURN_IF_ERROR(kept.Lock());
  return kept.RemoveParts({kChangesPart, kHeldPart});
}

absl::Status RemoveKept(const Caller& caller, const std::string& typed, bool force) {
  ASSIGN_OR_RETURN(const std::string id, ActAsCaller(caller, typed));
  absl::StatusOr<PersistentState> kept = PersistentState::Find(caller, id);
  if (kept.ok()) {
    RETURN_IF_ERROR(kept->Lock());
    if (kept->HasPending() && !force)
      return Error(Quoted(id), " has pending changes; apply or discard them, or pass --force");
    RETURN_IF_ERROR(kept->RemoveParts(kept->Parts()));
  }
  if (access(ContentStore::PathOf(caller).c_str(), F_OK) != 0) return kept.status();
  ASSIGN_OR_RETURN(ContentStore store, ContentStore::Open(caller));
  ASSIGN_OR_RETURN(const bool had_runs,
                   ForgetRuns(caller, std::move(store), id, kept.ok() ? kept->workspace : ""));
  return had_runs && absl::IsNotFound(kept.status()) ? absl::OkStatus() : kept.status();
}

}  // namespace

int DiscardCommand(const Invocation& invocation) {
  std::string id;
  const absl::Status parsed =
      Options("discard", "Drop a sandbox's pending changes. A kept home stays.")
          .Argument("ID", id, "A sandbox's ID, or last")
          .Parse(invocation);
  return parsed.ok() ? Conclude(Discard(invocation.caller, id), invocation.caller, id)
                     : Fail(parsed, kExitMisuse);
}

int RmCommand(const Invocation& invocation) {
  std::vector<std::string> ids;
  bool force = false;
  const absl::Status parsed =
      Options("rm", "Remove all that is kept under an ID, its copies for undo too. Trails stay.")
          .Flag("-f,--force", force, "Even with pending changes")
          .Arguments("ID", ids, "As `picket ps --all` lists it, or last")
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  int status = 0;
  for (const std::string& id : ids) {
    if (const absl::Status removed = RemoveKept(invocation.caller, id, force); !removed.ok())
      status = Fail(removed, absl::IsNotFound(removed) ? kExitMisuse : kExitFinding);
  }
  return status;
}

}  // namespace picket
