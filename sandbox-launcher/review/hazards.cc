#include "sandbox-launcher/review/hazards.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "base/walk.h"
#include "policy/parse/load.h"
#include "sandbox-launcher/git/git_places.h"
#include "sandbox-launcher/git/git_settings.h"
#include "sandbox-launcher/git/repository_search.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/workspace/shown_path.h"

namespace picket {

namespace {

constexpr const char* kRunByGit = "Git runs it as a hook, or reads its settings from it.";

// Null where the file cannot be read as JSON, and an empty object where it is missing.
Json ScriptsOf(const FileDifference& change, bool of_workload) {
  if ((of_workload ? change.new_mode : change.old_mode) == 0) return Json::object();
  const absl::StatusOr<Fd> file = change.content(of_workload);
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

std::optional<std::string> TextOfSide(const FileDifference& file, bool of_new) {
  const absl::StatusOr<Fd> content = file.content(of_new);
  absl::StatusOr<std::string> text =
      content.ok() ? ReadAll(content->get(), file.path, 1 << 20) : content.status();
  return text.ok() ? std::optional(*std::move(text)) : std::nullopt;
}

}  // namespace

absl::StatusOr<Hazards> Hazards::Create(const Caller& caller, const std::string& workspace) {
  Hazards hazards(caller);
  hazards.workspace_ = workspace;
  ASSIGN_OR_RETURN(Policy policy, LoadPolicy({"picket:runs-on-host"}));
  std::erase_if(policy.rules,
                [](const Rule& rule) { return !absl::StartsWith(rule.id, "host-runs-"); });
  hazards.rules_ = std::move(policy.rules);
  ASSIGN_OR_RETURN(Tables tables, Compile(hazards.rules_));
  ASSIGN_OR_RETURN(hazards.evaluator_,
                   Evaluator::Create(std::move(tables), {workspace, caller.home}));
  GitPlaceFinder finder(caller, ReadUserGitSettings(caller).value_or(UserGitSettings()));
  std::vector<GitPlace> places = finder.OfUser();
  for (const Repository& repository : FindRepositories(caller, workspace).repositories)
    std::ranges::copy(finder.Of(repository), std::back_inserter(places));
  for (const GitPlace& place : places) hazards.git_places_.push_back(place.path);
  // What is too deep for it is too deep to be reviewed.
  hazards.FindLinks().IgnoreError();
  return hazards;
}

absl::Status Hazards::FindLinks() {
  const absl::StatusOr<Fd> top = OpenWithoutLinks(AT_FDCWD, workspace_, O_PATH);
  if (!top.ok()) return absl::OkStatus();
  return WalkNames(top->get(), [this](const std::string& inner, unsigned char type) {
    if (type == DT_LNK) {
      const std::string link = absl::StrCat(workspace_, "/", inner);
      ResolvedPath target = ResolveOnHost(link);
      target.links.push_back(target.path.value_or(link));
      for (const std::string& path : target.links) {
        if (path != link) links_.emplace(path, link);
      }
    }
    return !inner.ends_with(".git") && !inner.ends_with("node_modules");
  });
}

std::string Hazards::OfOwnName(const std::string& path) {
  if (MatchesAny(path, {"*/.git/lfs/*", "*/.git/modules/*/lfs/objects/*", "*/.git/rr-cache/*"}))
    return "";
  const Decision decision =
      evaluator_->Judge({.kind = PK_FILE, .path = path, .access = PK_WRITE, .facts = PK_EXISTS});
  return decision.rules.empty() ? "" : rules_[decision.rules[0]].reason;
}

std::string Hazards::OfPath(const std::string& path) {
  if (std::string reason = OfOwnName(path); !reason.empty()) return reason;
  if (!path.ends_with(".sample") &&
      std::ranges::any_of(git_places_, std::bind_front(IsWithin, path)))
    return kRunByGit;
  for (std::string above = path; above != "/"; above = ParentOf(above)) {
    for (auto [link, end] = links_.equal_range(above); link != end; ++link) {
      const std::string alias = link->second + path.substr(above.size());
      if (const std::string reason = OfOwnName(alias); !reason.empty())
        return absl::StrCat("A link makes it ", ShownPath(alias, workspace_), " too. ", reason);
    }
  }
  // Such as a git folder that is outside the workspace.
  return IsWithin(path, workspace_) || absl::StrContains(path, "/.git/") ||
                 MatchesAny(path, {"*/lfs/*", "*/info/refs"})
             ? ""
             : "It is outside the workspace.";
}

bool Hazards::ChangesOnlyInertSettings(const FileDifference& file) const {
  const std::optional<std::string> before = TextOfSide(file, false);
  const std::optional<std::string> after = TextOfSide(file, true);
  if (!S_ISREG(file.new_mode) || S_ISLNK(file.old_mode) || !before || !after) return false;
  const absl::StatusOr<SettingsChanges> changes = CompareGitSettings(*caller_, *before, *after);
  return changes.ok() && changes->risky.empty();
}

std::string Hazards::OfLink(const FileDifference& file) const {
  if (LeavesTree(file.path, TextOfSide(file, true).value_or("/"), workspace_))
    return "A link that may lead out of the workspace.";
  // Such a name may be a folder that a tool runs things from.
  const auto is_below = [&file](const std::string& place) { return IsWithin(place, file.path); };
  const auto linked = links_.lower_bound(file.path + "/");
  if (NameOf(file.path)[0] == '.' || std::ranges::any_of(git_places_, is_below))
    return "A link in place of a tool's own folder.";
  return linked != links_.end() && is_below(linked->first)
             ? "A link in place of a folder that a link of yours leads into."
             : "";
}

std::string Hazards::Of(const FileDifference& file) {
  if (file.is_folder() || (IsRepositorySettings(file.path) && ChangesOnlyInertSettings(file)))
    return "";
  if (std::string reason = OfPath(file.path); !reason.empty()) return reason;
  if (NameOf(file.path) == "package.json" && file.new_mode != 0) {
    const Json scripts = ScriptsOf(file, true);
    if (scripts.is_null() || scripts != ScriptsOf(file, false))
      return "Its scripts change, and the package manager runs them.";
  }
  if (S_ISLNK(file.new_mode)) return OfLink(file);
  const auto runs = [](mode_t mode) { return S_ISREG(mode) && (mode & 0111) != 0; };
  const bool is_sample = MatchesAny(file.path, {"*/hooks/*.sample"});
  return runs(file.new_mode) && !runs(file.old_mode) && !is_sample ? "A new executable." : "";
}

std::string Hazards::Of(const ChangeGroup& group) {
  if (group.changes[0]->held) return kRunByGit;
  if (group.unit() == Change::Unit::kRepository) return "It deletes a repository's history.";
  for (const Change* change : group.changes) {
    const std::string reason = Of(change->Difference());
    if (reason.empty()) continue;
    return group.unit() == Change::Unit::kNone
               ? reason
               : absl::StrCat("It has ", ShownPath(change->path, group.path), ". ", reason);
  }
  return "";
}

}  // namespace picket
