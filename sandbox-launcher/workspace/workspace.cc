#include "sandbox-launcher/workspace/workspace.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "policy/compile/links.h"
#include "sandbox-launcher/git/git_activity.h"
#include "sandbox-launcher/git/git_links.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/mounts/link_trust.h"
#include "sandbox-launcher/user_rights.h"
#include "sandbox-launcher/workspace/shown_path.h"
#include "sandbox-launcher/workspace/ssh_agent.h"
#include "sandbox-launcher/workspace/stray_work.h"

namespace picket {

namespace {

// Each link on the way could be pointed elsewhere.
void ProtectFile(const std::string& path, MountPlan& mount_plan) {
  for (std::string part = path; part != "/"; part = ParentOf(part)) {
    const std::string placed = AbsolutePath(NameOf(part), RealPath(ParentOf(part)).value_or("/"));
    if (std::error_code ignored; std::filesystem::is_symlink(placed, ignored))
      mount_plan.Protect(placed);
  }
  if (const std::optional<std::string> real = RealPath(path)) mount_plan.Protect(*real);
}

// A mount needs its place to be there, and the way to it must stay as rules know it.
absl::Status MakePlacesIn(const PlannedMount& home, MountPlan& mount_plan) {
  for (const PlannedMount& mount : mount_plan.mounts) {
    if (mount.path == home.path || mount_plan.MountOf(ParentOf(mount.path)) != &home) continue;
    struct stat info{};
    const bool is_file = fstat(mount.tree.get(), &info) == 0 && !S_ISDIR(info.st_mode);
    const std::string way = is_file ? ParentOf(mount.path) : mount.path;
    // As the workload, since root has no name in a mapped mount.
    const UserRights rights(mount_plan);
    const absl::StatusOr<Fd> folder =
        MkdirAllAt(home.tree.get(), way.substr(home.path.size()), mount_plan.uid, mount_plan.gid);
    if (!folder.ok())
      return Error("cannot place ", mount.path, " in the kept home: ", folder.status().message());
    if (is_file) mknodat(folder->get(), NameOf(mount.path).c_str(), S_IFREG | 0644, 0);
    mount_plan.Pin(ParentOf(mount.path));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Workspace::AddMounts(Policy& policy, MountPlan& mount_plan) {
  std::set<std::string> searched;
  for (const PlannedMount& mount : mount_plan.mounts) {
    if (mount.tree.valid()) searched.insert(mount.path);
  }
  RETURN_IF_ERROR(AddFolders(policy, mount_plan));
  // ResolveLinks saw the host's folders alone: no kept home, and no pending change.
  if (changes_.continues()) searched.erase(mount_plan.anchors.workspace);
  std::vector<MountedTree> trees;
  for (const PlannedMount& mount : mount_plan.mounts) {
    if (mount.tree.valid())
      trees.push_back({mount.path, mount.tree.get(), !searched.contains(mount.path)});
  }
  return ResolveLinksInTrees(policy, mount_plan.anchors, trees);
}

absl::Status Workspace::AddFolders(Policy& policy, MountPlan& mount_plan) {
  reviews_ = policy.workspace_mode == WorkspaceMode::kReview;
  if (policy.keep || reviews_) {
    ASSIGN_OR_RETURN(kept_, PersistentState::Claim(caller_, sandbox_));
  }
  if (reviews_) RETURN_IF_ERROR(changes_.ReviewWorkspace(policy.keep, mount_plan));
  if (!reviews_ && kept_ && kept_->Has(kChangesPart))
    reporter_.Tell(absl::StrCat("warning: this run does not see the pending changes of ", sandbox_,
                                "; for that: --workspace-mode review"));
  RETURN_IF_ERROR(AddLinkedPaths(policy, mount_plan));
  if (policy.ssh_agent) RETURN_IF_ERROR(AddSshAgent(policy, mount_plan));
  if (policy.keep) {
    RETURN_IF_ERROR(AddKeptFolder(*kept_, mount_plan.anchors.home, mount_plan));
    // An agent may expect its folder to be there.
    ASSIGN_OR_RETURN(const Fd home, Open(absl::StrCat(kept_->path(), "/", kHomePart), O_PATH));
    for (const std::string& name : policy.state)
      MkdirAllAt(home.get(), name, caller_.uid, caller_.gid).IgnoreError();
    return absl::OkStatus();
  }
  for (const std::string& name : policy.state) {
    const std::string path = absl::StrCat(mount_plan.anchors.home, "/", name);
    // A mount that the user asked for wins.
    if (mount_plan.MountOf(path)->type == PlannedMount::Type::kHost) continue;
    ASSIGN_OR_RETURN(PersistentState state,
                     PersistentState::Claim(
                         caller_, absl::StrCat("state.", absl::StripPrefix(name, ".")), true));
    RETURN_IF_ERROR(AddKeptFolder(states_.emplace_back(std::move(state)), path, mount_plan));
  }
  return absl::OkStatus();
}

absl::Status Workspace::AddKeptFolder(const PersistentState& kept, const std::string& path,
                                      MountPlan& mount_plan) const {
  if (mount_plan.MountOf(path)->type == PlannedMount::Type::kHost &&
      mount_plan.MountOf(path)->path == path)
    return Error("--keep keeps the home folder, so ", path, " cannot be mounted too");
  ASSIGN_OR_RETURN(const std::string folder, kept.Part(kHomePart));
  ASSIGN_OR_RETURN(Fd tree, CloneFor(mount_plan, folder, true));
  mount_plan.Add({PlannedMount::Type::kOwn, path, true, std::move(tree)});
  return absl::OkStatus();
}

absl::Status Workspace::AddLinkedPaths(Policy& policy, MountPlan& mount_plan) {
  // The shell's name for the workspace, which may go through links.
  const std::string known =
      AbsolutePath(options_.path, caller_.Variable("PWD").value_or(CurrentFolder()));
  const bool is_known =
      known != mount_plan.anchors.workspace && RealPath(known) == mount_plan.anchors.workspace;
  if (is_known) policy.env.insert(policy.env.begin(), {"PWD", known});
  LinkedPaths linked(caller_, mount_plan);
  RETURN_IF_ERROR(linked.AddSystemFolders());
  RETURN_IF_ERROR(AddRepository(policy, linked, mount_plan));
  RETURN_IF_ERROR(linked.AddCallersPaths(policy, is_known ? known : mount_plan.anchors.workspace));
  git_settings_ = reading_git_settings_.get();
  ASSIGN_OR_RETURN(git_omissions_, SetUpGit(caller_, {policy.ssh_agent, policy.keep, git_settings_},
                                            linked, policy, mount_plan));
  if (std::string lacking = linked.Finish(); !lacking.empty()) reporter_.Tell(std::move(lacking));
  return absl::OkStatus();
}

absl::Status Workspace::AddRepository(Policy& policy, LinkedPaths& linked, MountPlan& mount_plan) {
  const std::string& workspace = mount_plan.anchors.workspace;
  repository_ = FindRepository(caller_, workspace);
  if (repository_ && repository_->top != workspace && options_.named &&
      !mount_plan.Shows(repository_->top))
    repository_.reset();
  if (const auto target = FollowGitEntry(caller_, repository_ ? repository_->top : workspace))
    linked.Want(workspace + "/.git", *target, true);
  if (!repository_) return absl::OkStatus();
  const bool writable =
      policy.workspace_mode.value_or(WorkspaceMode::kDirect) == WorkspaceMode::kDirect;
  // The workspace may seem to be on another disk than the folder above it.
  if (repository_->top != workspace)
    policy.env.insert(policy.env.begin(), {"GIT_DISCOVERY_ACROSS_FILESYSTEM", "1"});
  // Without the rest of the work tree, git would take it for deleted.
  std::vector<std::pair<std::string, bool>> folders = {{repository_->top, false},
                                                       {repository_->common, writable}};
  for (const std::string& store : repository_->stores) folders.emplace_back(store, writable);
  if (RealPath(repository_->tool_hooks) == repository_->tool_hooks)
    folders.emplace_back(repository_->tool_hooks, false);
  const auto announce = [this](const std::string& path, bool may_write) {
    reporter_.Tell(
        absl::StrCat("for git, the workload also ", may_write ? "may change " : "sees ", path));
  };
  for (const auto& [path, may_write] : folders) {
    const PlannedMount* mount = mount_plan.MountOf(path);
    const bool is_reviewed = reviews_ && path == repository_->common && repository_->stores.empty();
    if (mount_plan.Shows(path) && (mount == nullptr || mount->writable ||
                                   !(may_write || is_reviewed) || mount->path != repository_->top))
      continue;
    if (IsWithin(RealPath(caller_.state.path()).value_or(""), path))
      return Error(
          "the repository in ", path,
          " holds Picket's state folder; to show the workload only its own folder: --workspace .");
    if (is_reviewed) {
      RETURN_IF_ERROR(changes_.ReviewGitFolder(path, mount_plan));
    } else {
      ASSIGN_OR_RETURN(Fd tree, CloneFor(mount_plan, path, may_write));
      mount_plan.Add({.path = path, .writable = may_write, .tree = std::move(tree)});
    }
    // A link in the workspace is no news to the user who sees it there.
    if (RealPath(workspace + "/.git") != path) announce(path, may_write);
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> more,
                   FollowGitLinks(caller_, *repository_, writable, linked, mount_plan));
  for (const std::string& path : more) announce(path, mount_plan.MountOf(path)->writable);
  return absl::OkStatus();
}

absl::Status Workspace::AddSshAgent(Policy& policy, MountPlan& mount_plan) {
  if (std::ranges::any_of(policy.rules, &Rule::of_runtime) || policy.threat == Threat::kCritical)
    return Error(
        "--ssh-agent needs the process or the container tier, since no socket of the host's "
        "reaches into another kernel");
  ASSIGN_OR_RETURN(ssh_listener_, PlanSshAgent(caller_, mount_plan));
  policy.env.push_back({"SSH_AUTH_SOCK", kSshSocket});
  const std::optional<std::string> hosts = RealPath(caller_.home + "/.ssh/known_hosts");
  if (!hosts) return absl::OkStatus();
  ASSIGN_OR_RETURN(Fd tree, CloneFor(mount_plan, *hosts, false));
  mount_plan.Add({PlannedMount::Type::kOwn, mount_plan.anchors.home + "/.ssh/known_hosts", false,
                  std::move(tree)});
  return absl::OkStatus();
}

absl::Status Workspace::AddGuards(const Policy& policy, MountPlan& mount_plan) {
  for (const PlannedMount& mount : mount_plan.mounts) {
    if (mount.type == PlannedMount::Type::kOwn && mount.writable)
      RETURN_IF_ERROR(MakePlacesIn(mount, mount_plan));
  }
  mount_plan_ = &mount_plan;
  if (policy.keep) kept_links_.emplace(mount_plan);
  RETURN_IF_ERROR(NoteWritableMounts(caller_, mount_plan));
  for (const std::string& file : policy.files) ProtectFile(file, mount_plan);
  if (repository_) AddHiddenWorkTrees(caller_, *repository_, mount_plan);
  return changes_.Prepare(policy, repository_, git_settings_.value_or(UserGitSettings()),
                          mount_plan);
}

absl::Status Workspace::Begin(const std::string& trail, EventLoop& loop) {
  trail_ = trail;
  if (ssh_listener_.valid()) ServeSshAgent(caller_, std::move(ssh_listener_));
  return changes_.Begin(trail, loop);
}

void Workspace::ExplainGit() const {
  const bool has_fences = std::ranges::any_of(mount_plan_->fences, &Fence::guards_host);
  const GitActivity git =
      has_fences || !git_omissions_.empty() ? FindGitActivity(trail_) : GitActivity();
  if (const std::string line = git.ran ? git_omissions_.Describe(git.used_remote) : "";
      !line.empty())
    reporter_.Tell(line);
  std::vector<std::string> busy;
  for (const Fence& fence : mount_plan_->fences) {
    if (fence.guards_host && git.busy.contains(fence.path))
      busy.push_back(ShownPath(fence.path, mount_plan_->anchors.workspace));
  }
  if (!busy.empty())
    reporter_.Tell(
        absl::StrCat("the workload could not remove or replace ", FirstFew(busy, 3),
                     ", since the host takes hooks or settings from there; do that on the host"));
}

absl::Status Workspace::Finish(RunResult& result) {
  if (!trail_.empty()) {
    ExplainGit();
    if (std::string stray = DescribeStrayWork(*mount_plan_, trail_); !stray.empty())
      reporter_.Tell(std::move(stray));
  }
  kept_links_.reset();
  return changes_.Finish(result);
}

}  // namespace picket
