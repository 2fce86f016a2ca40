// Keeps a workload that writes straight to a repository from planting what the host's git would
// run.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_GIT_GUARD_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_GIT_GUARD_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "sandbox-launcher/git/place_check.h"
#include "sandbox-launcher/git/place_copies.h"
#include "sandbox-launcher/supervisor/reporter.h"

namespace picket {

class GitGuard {
 public:
  // `reviewed` are the paths of the mounts that are copy-on-write, and so need no guard.
  GitGuard(const Caller& caller, const UserGitSettings& settings, const MountPlan& mount_plan,
           const std::vector<std::string>& reviewed, Reporter& reporter)
      : caller_(caller),
        reporter_(reporter),
        roots_(mount_plan, reviewed),
        finder_(caller, settings) {}

  absl::Status Protect(const Policy& policy, MountPlan& mount_plan);

  // Call it about twice a second while the workload runs.
  void Poll();
  bool needs_polling() const { return !common_folders_.empty() || !copies_.empty(); }

  // Once the workload is gone. `trail` is empty if it never ran.
  absl::Status Finish(const std::string& trail, std::vector<HeldChange>& held);

  const PlaceCopies& copies() const { return copies_; }
  const WritableRoots& roots() const { return roots_; }

 private:
  std::vector<Repository> FindAll(bool warns) const;
  std::set<std::string> FindDisposable(const std::vector<std::string>& paths) const;
  bool MustStayRemovable(const Repository& repository) const;
  void ProtectLinksTo(const Repository& repository, MountPlan& mount_plan) const;
  absl::Status RestoreCommonFolders();

  const Caller& caller_;
  Reporter& reporter_;
  WritableRoots roots_;
  GitPlaceFinder finder_;
  PlaceCopies copies_{caller_, roots_};
  PlaceCheck check_{caller_, roots_};
  // What each git folder's `commondir` said. A new one would give it other hooks and settings.
  std::map<std::string, std::string> common_folders_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_GIT_GUARD_H_
