#include "sandbox-launcher/workspace/workspace.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "audit/trail/pieces.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/compile/links.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/workspace/changes.h"
#include "sandbox-launcher/workspace/git_settings.h"
#include "sandbox-launcher/workspace/overlay.h"
#include "sandbox-launcher/workspace/ssh_agent.h"

namespace picket {

namespace {

// Each link on the way could be pointed elsewhere.
void ProtectFile(const std::string& path, MountPlan& view) {
  for (std::string part = path; part != "/"; part = ParentOf(part)) {
    const std::string placed = AbsolutePath(NameOf(part), RealPath(ParentOf(part)).value_or("/"));
    if (std::error_code ignored; std::filesystem::is_symlink(placed, ignored)) view.Protect(placed);
  }
  if (const std::optional<std::string> real = RealPath(path)) view.Protect(*real);
}

// A mount needs its place to be there, and the way to it must stay as rules know it.
absl::Status MakePlacesIn(const PlannedMount& home, MountPlan& view) {
  for (const PlannedMount& mount : view.mounts) {
    if (mount.path == home.path || view.MountOf(ParentOf(mount.path)) != &home) continue;
    struct stat info{};
    const bool is_file = fstat(mount.tree.get(), &info) == 0 && !S_ISDIR(info.st_mode);
    const std::string way = is_file ? ParentOf(mount.path) : mount.path;
    // As the workload, since root has no name in a mapped mount.
    const absl::Cleanup restore = [group = setfsgid(view.gid), user = setfsuid(view.uid)] {
      setfsuid(user);
      setfsgid(group);
    };
    const absl::StatusOr<Fd> folder =
        MkdirAllAt(home.tree.get(), way.substr(home.path.size()), view.uid, view.gid);
    if (!folder.ok())
      return Error("cannot place ", mount.path, " in the kept home: ", folder.status().message());
    if (is_file) mknodat(folder->get(), NameOf(mount.path).c_str(), S_IFREG | 0644, 0);
    view.Pin(ParentOf(mount.path));
  }
  return absl::OkStatus();
}

// Git takes no folder for a repository until it has a HEAD, and no hook from elsewhere.
bool MayHaveTouchedGit(const std::string& trail) {
  if (FindStored(PathOfPiece(trail, 1))) return true;
  // Past this it is quicker to look through the workspace than through the trail.
  constexpr uintmax_t kLongestRead = 2 << 20;
  if (std::error_code missing; std::filesystem::file_size(trail, missing) > kLongestRead)
    return true;
  std::ifstream lines(trail);
  for (std::string line; std::getline(lines, line);) {
    if (absl::StrContains(line, "\"type\":\"gap\"")) return true;
    const bool names_git = absl::StrContains(line, "/.git") || absl::StrContains(line, "/HEAD") ||
                           absl::StrContains(line, "/hooks") ||
                           absl::StrContains(line, "/config") ||
                           absl::StrContains(line, "/commondir");
    if (names_git && absl::StrContains(line, "\"type\":\"file\"") &&
        !absl::StrContains(line, "\"access\":[\"read\"]"))
      return true;
  }
  return !lines.eof();
}

}  // namespace

absl::Status Workspace::AddMounts(Policy& policy, MountPlan& view) {
  std::set<std::string> searched;
  for (const PlannedMount& mount : view.mounts) {
    if (mount.tree.valid()) searched.insert(mount.path);
  }
  RETURN_IF_ERROR(AddFolders(policy, view));
  // ResolveLinks saw the host's folders alone: no kept home, and no pending change.
  if (reviews_ && !kept_->bases.empty()) searched.erase(view.anchors.workspace);
  std::vector<MountedTree> trees;
  for (const PlannedMount& mount : view.mounts) {
    if (mount.tree.valid())
      trees.push_back({mount.path, mount.tree.get(), !searched.contains(mount.path)});
  }
  return ResolveLinksInTrees(policy, view.anchors, trees);
}

absl::Status Workspace::AddFolders(Policy& policy, MountPlan& view) {
  reviews_ = policy.workspace_mode == WorkspaceMode::kReview;
  if (options_.keep || reviews_) {
    ASSIGN_OR_RETURN(kept_, PersistentState::Claim(caller_, sandbox_));
  }
  if (reviews_) RETURN_IF_ERROR(AddOverlay(view));
  if (!reviews_ && kept_ && kept_->Has(kChangesPart))
    reporter_.Tell(absl::StrCat("warning: this run does not see the pending changes of ", sandbox_,
                                "; for that: --workspace-mode review"));
  RETURN_IF_ERROR(AddRepository(policy, view));
  if (options_.ssh_agent) RETURN_IF_ERROR(AddSshAgent(policy, view));
  if (options_.keep) {
    RETURN_IF_ERROR(AddKeptFolder(*kept_, view.anchors.home, view));
    // An agent may expect its folder to be there.
    ASSIGN_OR_RETURN(const Fd home, Open(absl::StrCat(kept_->path(), "/", kHomePart), O_PATH));
    for (const std::string& name : policy.state)
      MkdirAllAt(home.get(), name, caller_.uid, caller_.gid).IgnoreError();
    return absl::OkStatus();
  }
  for (const std::string& name : policy.state) {
    const std::string path = absl::StrCat(view.anchors.home, "/", name);
    // A mount that the user asked for wins.
    if (view.MountOf(path)->type == PlannedMount::Type::kHost) continue;
    ASSIGN_OR_RETURN(PersistentState state,
                     PersistentState::Claim(
                         caller_, absl::StrCat("state.", absl::StripPrefix(name, ".")), true));
    RETURN_IF_ERROR(AddKeptFolder(states_.emplace_back(std::move(state)), path, view));
  }
  return absl::OkStatus();
}

absl::Status Workspace::AddKeptFolder(const PersistentState& kept, const std::string& path,
                                      MountPlan& view) const {
  if (view.MountOf(path)->type == PlannedMount::Type::kHost && view.MountOf(path)->path == path)
    return Error("--keep keeps the home folder, so ", path, " cannot be mounted too");
  ASSIGN_OR_RETURN(const std::string folder, kept.Part(kHomePart));
  ASSIGN_OR_RETURN(Fd tree, CloneFor(view, folder, true));
  view.Add({PlannedMount::Type::kOwn, path, true, std::move(tree)});
  return absl::OkStatus();
}

absl::Status Workspace::AddOverlay(MountPlan& view) {
  const std::string& workspace = view.anchors.workspace;
  if (kept_->Has(kChangesPart)) {
    const std::string choices =
        absl::StrCat("; next: picket apply ", sandbox_, " or picket discard ", sandbox_);
    ASSIGN_OR_RETURN(const size_t pending, Settle());
    if (pending > 0 && kept_->workspace != workspace)
      return Error(Quoted(sandbox_), " has pending changes to ", kept_->workspace, choices);
    if (pending > 0 && !options_.keep)
      return Error(Quoted(sandbox_), " has pending changes", choices,
                   ", or go on with them by --keep");
  }
  kept_->workspace = workspace;
  kept_->last_start_ns = absl::ToUnixNanos(absl::Now());
  // First, so that changes are never without their note.
  RETURN_IF_ERROR(kept_->Save());
  ASSIGN_OR_RETURN(const std::string changes, kept_->Part(kChangesPart));
  ASSIGN_OR_RETURN(Fd overlay,
                   MakeOverlay(view.MountOf(workspace)->tree, changes, caller_.state.stage()));
  view.Add({.path = workspace, .writable = true, .tree = std::move(overlay)});
  return absl::OkStatus();
}

absl::Status Workspace::AddRepository(Policy& policy, MountPlan& view) {
  const std::string& workspace = view.anchors.workspace;
  repository_ = FindRepository(caller_, workspace);
  if (repository_ && repository_->top != workspace && options_.named &&
      !view.Shows(repository_->top))
    repository_.reset();
  if (std::string identity = GitIdentity(caller_, repository_ ? repository_->own : "");
      !identity.empty())
    view.etc["gitconfig"] = std::move(identity);
  if (!repository_) return absl::OkStatus();
  const bool writable =
      policy.workspace_mode.value_or(WorkspaceMode::kDirect) == WorkspaceMode::kDirect;
  // The workspace may seem to be on another disk than the folder above it.
  if (repository_->top != workspace)
    policy.env.insert(policy.env.begin(), {"GIT_DISCOVERY_ACROSS_FILESYSTEM", "1"});
  // Without the rest of the work tree, git would take it for deleted.
  for (const auto& [path, may_write] :
       {std::pair(repository_->top, false), {repository_->common, writable}}) {
    const PlannedMount* mount = view.MountOf(path);
    if (view.Shows(path) &&
        (mount == nullptr || mount->writable || !may_write || mount->path != repository_->top))
      continue;
    if (IsWithin(RealPath(caller_.state.path()).value_or(""), path))
      return Error(
          "the repository in ", path,
          " holds Picket's state folder; to show the workload only its own folder: --workspace .");
    ASSIGN_OR_RETURN(Fd tree, CloneFor(view, path, may_write));
    view.Add({.path = path, .writable = may_write, .tree = std::move(tree)});
    reporter_.Tell(
        absl::StrCat("for git, the workload also ", may_write ? "may change " : "sees ", path));
  }
  return absl::OkStatus();
}

absl::Status Workspace::AddSshAgent(Policy& policy, MountPlan& view) {
  if (std::ranges::any_of(policy.rules, &Rule::of_runtime) || policy.threat == Threat::kCritical)
    return Error(
        "--ssh-agent needs the process or the container tier, since no socket of the host's "
        "reaches into another kernel");
  ASSIGN_OR_RETURN(ssh_listener_, PlanSshAgent(caller_, view));
  policy.env.push_back({"SSH_AUTH_SOCK", kSshSocket});
  const std::optional<std::string> hosts = RealPath(caller_.home + "/.ssh/known_hosts");
  if (!hosts) return absl::OkStatus();
  ASSIGN_OR_RETURN(Fd tree, CloneFor(view, *hosts, false));
  view.Add(
      {PlannedMount::Type::kOwn, view.anchors.home + "/.ssh/known_hosts", false, std::move(tree)});
  return absl::OkStatus();
}

absl::Status Workspace::AddGuards(const Policy& policy, MountPlan& view) {
  for (const PlannedMount& mount : view.mounts) {
    if (mount.type == PlannedMount::Type::kOwn && mount.writable)
      RETURN_IF_ERROR(MakePlacesIn(mount, view));
  }
  for (const std::string& file : policy.files) ProtectFile(file, view);
  if (!policy.protects_git) return absl::OkStatus();
  sees_renames_ = policy.hooks != HookSet::kTrace;
  if (policy.workspace_mode.value_or(WorkspaceMode::kDirect) == WorkspaceMode::kDirect) {
    swept_ = {view.anchors.workspace};
    if (repository_) {
      if (!IsWithin(repository_->common, swept_[0])) swept_.push_back(repository_->common);
      RETURN_IF_ERROR(git_.Protect(*repository_, policy, view));
    }
  }
  return GuardMountedRepositories(policy, view);
}

absl::Status Workspace::GuardMountedRepositories(const Policy& policy, MountPlan& view) {
  for (const MountRequest& request : policy.mounts) {
    const std::string top =
        RealPath(ExpandMountPath(request.path, caller_, view.anchors)).value_or("");
    const PlannedMount* mount = view.MountOf(top);
    if (std::error_code ignored; mount == nullptr || mount->path != top || !mount->writable ||
                                 !std::filesystem::is_directory(top, ignored))
      continue;
    if (std::ranges::none_of(swept_, [&top](const auto& other) { return IsWithin(top, other); }))
      swept_.push_back(top);
    const bool is_bare =
        access((top + "/HEAD").c_str(), F_OK) == 0 && access((top + "/objects").c_str(), F_OK) == 0;
    const std::optional<Repository> repository =
        is_bare ? Repository{top, top, top} : FindRepository(caller_, top);
    // The workspace's own is guarded already, or else is under review or read-only.
    if (repository &&
        (IsWithin(repository->common, top) || !repository_ || repository->top != repository_->top))
      RETURN_IF_ERROR(git_.Protect(*repository, policy, view));
  }
  return absl::OkStatus();
}

absl::Status Workspace::Begin(const std::string& trail) {
  trail_ = trail;
  if (ssh_listener_.valid()) ServeSshAgent(caller_, std::move(ssh_listener_));
  if (!reviews_) return absl::OkStatus();
  kept_->trails.push_back(trail);
  return kept_->Save();
}

absl::StatusOr<size_t> Workspace::Settle() {
  const absl::StatusOr<Review> review = Review::Of(*kept_);
  if (absl::IsNotFound(review.status())) return 0;
  RETURN_IF_ERROR(review.status());
  ASSIGN_OR_RETURN(const std::vector<Change> changes, review->Prune());
  std::map<std::string, PersistentState::Basis> bases;
  for (const Change& change : changes) {
    const auto known = kept_->bases.find(change.path);
    // A conflict stays one, even where the path's basis is not known.
    bases.emplace(change.path,
                  known != kept_->bases.end()
                      ? known->second
                      : PersistentState::Basis{change.conflicts ? 0 : kept_->last_start_ns,
                                               change.old_mode != 0 || change.conflicts});
  }
  kept_->bases = std::move(bases);
  return changes.size();
}

absl::Status Workspace::Finish(RunResult& result) {
  absl::Status finished = git_.MergeSettings();
  if (!trail_.empty() && !swept_.empty() && (!sees_renames_ || MayHaveTouchedGit(trail_))) {
    for (const std::string& top : swept_) finished.Update(git_.Sweep(top));
  }
  if (!kept_) return finished;
  ASSIGN_OR_RETURN(const size_t pending, reviews_ ? Settle() : 0);
  if (reviews_) result.pending = pending;
  if (pending == 0) {
    finished.Update(kept_->RemoveParts(reviews_ ? std::vector<std::string>{kChangesPart}
                                                : std::vector<std::string>()));
    return finished;
  }
  if (!trail_.empty())
    reporter_.Tell(absl::StrCat(Counted(pending, "change"), " to review; next: picket diff ",
                                sandbox_, ", then picket apply ", sandbox_, " or picket discard ",
                                sandbox_));
  return kept_->Save();
}

}  // namespace picket
