#include "cli/pending.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "sandbox-launcher/tiers/spawn.h"

namespace picket {

absl::StatusOr<PersistentState> FindKept(const Caller& caller, std::string id) {
  if (geteuid() == 0 && caller.uid != 0)
    RETURN_IF_ERROR(DropPrivileges(caller.uid, caller.gid, caller.groups));
  ASSIGN_OR_RETURN(id, ResolveSandbox(caller, id));
  return PersistentState::Find(caller, id);
}

int Conclude(const absl::Status& status, const Caller& caller, const std::string& id) {
  if (status.ok()) return 0;
  if (!absl::IsNotFound(status)) return Fail(status, kExitFinding);
  const absl::StatusOr<std::vector<std::string>> trails = caller.state.FindTrails(id);
  const bool known = (trails.ok() && IsWithin(trails->at(0), caller.state.trails())) ||
                     PersistentState::Find(caller, id).ok();
  return known ? Fail(Error(Quoted(id), " has no pending changes"), 0) : Fail(status, kExitMisuse);
}

absl::StatusOr<std::vector<std::string>> ChosenPaths(const std::vector<std::string>& typed,
                                                     const PersistentState& kept,
                                                     const std::vector<Change>& changes) {
  const std::string base =
      IsWithin(CurrentFolder(), kept.workspace) ? CurrentFolder() : kept.workspace;
  std::vector<std::string> chosen;
  for (const std::string& each : typed) {
    const std::string path = AbsolutePath(each, base);
    if (!IsWithin(path, kept.workspace))
      return Error(Quoted(each), " is outside the workspace, ", kept.workspace);
    chosen.push_back(path.substr(std::min(path.size(), kept.workspace.size() + 1)));
    if (std::ranges::none_of(
            changes, [&chosen](const Change& change) { return IsChosen(change, {chosen.back()}); }))
      return Error("nothing has changed at ", Quoted(each));
  }
  return chosen;
}

bool IsChosen(const Change& change, const std::vector<std::string>& chosen) {
  return chosen.empty() || std::ranges::any_of(chosen, [&change](const std::string& path) {
           return IsWithin("/" + change.path, "/" + path);
         });
}

}  // namespace picket
