#include "cli/pending.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

absl::StatusOr<std::string> ActAsCaller(const Caller& caller, const std::string& id) {
  RETURN_IF_ERROR(BecomeUser(caller.uid, caller.gid, caller.groups));
  return ResolveSandbox(caller, id);
}

absl::StatusOr<ContentStore> OpenStore(const Caller& caller, const std::string& id) {
  if (access(PersistentState::FolderOf(caller).c_str(), F_OK) != 0)
    return PersistentState::Find(caller, id).status();
  return ContentStore::Open(caller);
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
                                                     const std::string& workspace,
                                                     const std::vector<std::string>& changed) {
  const std::string base = IsWithin(CurrentFolder(), workspace) ? CurrentFolder() : workspace;
  std::vector<std::string> chosen;
  for (const std::string& each : typed) {
    std::string path = AbsolutePath(each, base);
    const auto holds_change = [&changed](const std::string& folder) {
      return std::ranges::any_of(
          changed, [&folder](const std::string& own) { return IsWithin(own, folder); });
    };
    // Hints name paths from the top of the workspace, and the refs of its repository by their
    // names.
    if (!holds_change(path) && holds_change(AbsolutePath(each, workspace)) &&
        access(path.c_str(), F_OK) != 0)
      path = AbsolutePath(each, workspace);
    if (!holds_change(path) && (each.starts_with("refs/") || each.ends_with("HEAD"))) {
      std::string shortest;
      for (const std::string& own : changed) {
        if (own.ends_with("/" + each) && (shortest.empty() || own.size() < shortest.size()))
          shortest = own;
      }
      if (!shortest.empty()) path = shortest;
    }
    const bool is_outside = !IsWithin(path, workspace);
    if (!holds_change(path) || (is_outside && IsWithin(workspace, path)))
      return is_outside ? Error(Quoted(each), " is outside the workspace, ", workspace)
                        : Error("nothing has changed at ", Quoted(each));
    chosen.push_back(std::move(path));
  }
  return chosen;
}

}  // namespace picket
