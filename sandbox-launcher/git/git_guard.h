// Keeps a workload that writes straight to a repository from planting what the host's git would
// run.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_GIT_GUARD_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_GIT_GUARD_H_

#include <absl/time/clock.h>

#include <map>
#include <set>
#include <string>

#include "sandbox-launcher/git/repository.h"
#include "sandbox-launcher/mounts/mount_plan.h"
#include "sandbox-launcher/supervisor/reporter.h"

namespace picket {

class GitGuard {
 public:
  GitGuard(const Caller& caller, Reporter& reporter) : caller_(caller), reporter_(reporter) {}

  // Hooks become read-only. Each file of settings becomes a link to a copy, where git can change
  // it.
  absl::Status Protect(const Repository& repository, const Policy& policy, MountPlan& mount_plan);

  // Takes the harmless settings from those copies.
  absl::Status MergeSettings() const;

  // No mount can guard a name that is not there yet, so this sets aside the hooks and settings that
  // have appeared below `top` since the run began.
  absl::Status Sweep(const std::string& top) const;

 private:
  absl::Status SweepGitFolder(const std::string& folder) const;
  absl::Status SweepSettings(const std::string& file) const;
  absl::Status SetAside(const std::string& path) const;
  bool IsNew(const std::string& path) const;

  const Caller& caller_;
  Reporter& reporter_;
  const absl::Time start_ = absl::Now();
  std::set<std::string> guarded_;
  std::map<std::string, std::string> originals_;  // by path
  Fd copies_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_GIT_GUARD_H_
