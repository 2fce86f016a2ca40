// `discard` and `rm`, which differ in how much of a kept sandbox they remove.
#include <string>
#include <vector>

#include "base/text.h"
#include "cli/command.h"
#include "cli/pending.h"

namespace picket {

namespace {

absl::Status Discard(const Caller& caller, const std::string& id) {
  ASSIGN_OR_RETURN(PersistentState kept, FindKept(caller, id));
  RETURN_IF_ERROR(kept.Lock());
  return kept.RemoveParts({kChangesPart});
}

absl::Status RemoveKept(const Caller& caller, const std::string& id, bool force) {
  ASSIGN_OR_RETURN(PersistentState kept, FindKept(caller, id));
  RETURN_IF_ERROR(kept.Lock());
  if (kept.Has(kChangesPart) && !force)
    return Error(Quoted(id), " has pending changes; apply or discard them, or pass --force");
  return kept.RemoveParts(kept.Parts());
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
  const absl::Status parsed = Options("rm", "Remove all that is kept under an ID. Trails stay.")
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
