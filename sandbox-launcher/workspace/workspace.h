// Mounts the caller's folders for a run, and those that it keeps.
#ifndef PICKET_SANDBOX_LAUNCHER_WORKSPACE_WORKSPACE_H_
#define PICKET_SANDBOX_LAUNCHER_WORKSPACE_WORKSPACE_H_

#include <future>
#include <optional>
#include <string>
#include <vector>

#include "audit/trail/run_result.h"
#include "base/event_loop.h"
#include "sandbox-launcher/git/git_setup.h"
#include "sandbox-launcher/workspace/change_tracker.h"
#include "sandbox-launcher/workspace/kept_home_links.h"
#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

struct WorkspaceOptions {
  bool named = false;  // by --workspace, and so all that the workload is meant to see
  std::string path;    // as that flag gives it
};

class Workspace {
 public:
  Workspace(const Caller& caller, const WorkspaceOptions& options, std::string sandbox,
            Reporter& reporter)
      : caller_(caller), options_(options), sandbox_(std::move(sandbox)), reporter_(reporter) {}

  // Has git list the caller's settings while the policy is prepared. Call it before AddMounts.
  void StartReadingGitSettings() {
    reading_git_settings_ = std::async(std::launch::async, ReadUserGitSettings, std::cref(caller_));
  }
  // These two come before and after the fences of rules are planned.
  absl::Status AddMounts(Policy& policy, MountPlan& mount_plan);
  absl::Status AddGuards(const Policy& policy, MountPlan& mount_plan);
  // Just before the workload starts, with signals blocked.
  absl::Status Begin(const std::string& trail, EventLoop& loop);
  void NoteProcesses(bool any) { changes_.NoteProcesses(any); }
  // Once it is gone and its trail is written. May add to the run's result.
  absl::Status Finish(RunResult& result);

 private:
  absl::Status AddFolders(Policy& policy, MountPlan& mount_plan);
  absl::Status AddRepository(Policy& policy, LinkedPaths& linked, MountPlan& mount_plan);
  absl::Status AddLinkedPaths(Policy& policy, MountPlan& mount_plan);
  absl::Status AddKeptFolder(const PersistentState& kept, const std::string& path,
                             MountPlan& mount_plan) const;
  absl::Status AddSshAgent(Policy& policy, MountPlan& mount_plan);
  void ExplainGit() const;

  const Caller& caller_;
  const WorkspaceOptions options_;
  const std::string sandbox_;
  Reporter& reporter_;
  std::future<absl::StatusOr<UserGitSettings>> reading_git_settings_;
  absl::StatusOr<UserGitSettings> git_settings_;
  std::optional<Repository> repository_;
  GitOmissions git_omissions_;
  const MountPlan* mount_plan_ = nullptr;
  std::optional<PersistentState> kept_;
  std::optional<KeptHomeLinks> kept_links_;
  std::vector<PersistentState> states_;
  ChangeTracker changes_{caller_, sandbox_, kept_, reporter_};
  bool reviews_ = false;
  Fd ssh_listener_;
  std::string trail_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_WORKSPACE_WORKSPACE_H_
