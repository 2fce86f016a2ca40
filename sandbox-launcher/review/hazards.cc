#include "sandbox-launcher/review/hazards.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <optional>
#include <string>

#include "base/files.h"
#include "policy/parse/load.h"
#include "sandbox-launcher/git/repository.h"

namespace picket {

namespace {

// Null where the file cannot be read as JSON, and an empty object where it is missing.
Json ScriptsOf(const Review& review, const Change& change, bool of_workload) {
  if ((of_workload ? change.new_mode : change.old_mode) == 0) return Json::object();
  const absl::StatusOr<Fd> file = review.Content(change, of_workload);
  // Bounded in depth, since comparing and copying recurse.
  const auto shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    return depth < 16;
  };
  const Json package = Json::parse(
      file.ok() ? ReadAll(file->get(), change.path, 1 << 20).value_or("") : "", shallow, false);
  return package.is_object() ? package.value("scripts", Json::object()) : Json();
}

// After a name that may be a link itself, `..` could lead anywhere.
bool LeavesTree(const std::string& link, const std::string& target, const std::string& workspace) {
  bool descended = false;
  for (const absl::string_view name : absl::StrSplit(target, '/', absl::SkipEmpty())) {
    if (name == ".." && descended) return true;
    descended |= name != "..";
  }
  return !IsWithin(AbsolutePath(target, ParentOf(link)), workspace);
}

}  // namespace

absl::StatusOr<Hazards> Hazards::Create(const Caller& caller, const std::string& workspace) {
  Hazards hazards;
  hazards.workspace_ = workspace;
  ASSIGN_OR_RETURN(Policy policy, LoadPolicy({"picket:runs-on-host"}));
  std::erase_if(policy.rules,
                [](const Rule& rule) { return !absl::StartsWith(rule.id, "host-runs-"); });
  hazards.rules_ = std::move(policy.rules);
  ASSIGN_OR_RETURN(Tables tables, Compile(hazards.rules_));
  ASSIGN_OR_RETURN(hazards.evaluator_,
                   Evaluator::Create(std::move(tables), {workspace, caller.home}));
  if (const std::optional<Repository> repository = FindRepository(caller, workspace)) {
    ASSIGN_OR_RETURN(const GitPlaces places, FindGitPlaces(caller, *repository));
    hazards.git_places_ = places.programs;
  }
  return hazards;
}

std::string Hazards::OfPath(const std::string& path) {
  const Decision decision =
      evaluator_->Judge({.kind = PK_FILE, .path = path, .access = PK_WRITE, .facts = PK_EXISTS});
  if (!decision.rules.empty()) return rules_[decision.rules[0]].reason;
  const auto holds = [&path](const std::string& place) { return IsWithin(path, place); };
  return std::ranges::any_of(git_places_, holds)
             ? "Git runs it as a hook, or reads its settings from it."
             : "";
}

std::string Hazards::Of(const Review& review, const Change& change) {
  if (S_ISDIR(change.old_mode | change.new_mode)) return "";
  const std::string path = absl::StrCat(workspace_, "/", change.path);
  if (std::string reason = OfPath(path); !reason.empty()) return reason;
  if (NameOf(path) == "package.json" && change.new_mode != 0) {
    const Json scripts = ScriptsOf(review, change, true);
    if (scripts.is_null() || scripts != ScriptsOf(review, change, false))
      return "Its scripts change, and the package manager runs them.";
  }
  if (S_ISLNK(change.new_mode)) {
    const absl::StatusOr<Fd> link = review.Content(change, true);
    const std::string target = link.ok() ? ReadAll(link->get(), path, PATH_MAX).value_or("/") : "/";
    if (LeavesTree(path, target, workspace_)) return "A link that may lead out of the workspace.";
    // Such a name may be a folder that a tool runs things from.
    const auto is_below = [&path](const std::string& place) { return IsWithin(place, path); };
    if (NameOf(path)[0] == '.' || std::ranges::any_of(git_places_, is_below))
      return "A link in place of a tool's own folder.";
  }
  const auto runs = [](mode_t mode) { return S_ISREG(mode) && (mode & 0111) != 0; };
  return runs(change.new_mode) && !runs(change.old_mode) ? "A new executable." : "";
}

}  // namespace picket
