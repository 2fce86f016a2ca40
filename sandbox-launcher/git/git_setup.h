// Gives the workload's git the user's settings, and copies of the files that they name.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_GIT_SETUP_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_GIT_SETUP_H_

#include <set>
#include <string>

#include "sandbox-launcher/git/user_git_settings.h"
#include "sandbox-launcher/mounts/linked_paths.h"

namespace picket {

struct GitSetupOptions {
  bool ssh_agent = false;
  bool keeps_home = false;
  absl::StatusOr<UserGitSettings> settings;
};

// The names of the settings that the workload goes without.
struct GitOmissions {
  std::set<std::string> settings;
  // The system's credential helpers, which are worth naming only to one who has used a remote.
  std::set<std::string> for_remotes;
  bool signing = false;
  std::string error;  // why none could be read

  bool empty() const { return settings.empty() && for_remotes.empty() && error.empty(); }
  // One line, or nothing.
  std::string Describe(bool used_remote) const;
};

// Call it once the mounts are planned, since they decide what can work.
absl::StatusOr<GitOmissions> SetUpGit(const Caller& caller, const GitSetupOptions& options,
                                      LinkedPaths& linked, Policy& policy, MountPlan& mount_plan);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_GIT_SETUP_H_
