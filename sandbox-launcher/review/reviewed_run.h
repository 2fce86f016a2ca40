// Gives a run its copy-on-write views, and takes the snapshot that its changes are merged from.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_REVIEWED_RUN_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_REVIEWED_RUN_H_

#include <string>

#include "sandbox-launcher/mounts/mount_plan.h"
#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

class ReviewedRun {
 public:
  ReviewedRun(const Caller& caller, PersistentState& kept) : caller_(caller), kept_(kept) {}
  ReviewedRun(const ReviewedRun&) = delete;
  ~ReviewedRun() { StopSnapshot(); }

  // Fails on pending changes, unless the run `keeps` them, and so continues with them.
  absl::Status CoverWorkspace(bool keeps, MountPlan& mount_plan);
  bool continues() const { return continues_; }
  // For a git folder that is outside the workspace.
  absl::Status CoverGitFolder(const std::string& folder, MountPlan& mount_plan);

  // It is taken beside the run, which therefore starts as fast on a large workspace as on none.
  // `git_folder`, if there is one, goes first.
  absl::Status StartSnapshot(const std::string& git_folder);
  void StopSnapshot();

 private:
  absl::Status TakeSnapshot(const std::string& git_folder) const;

  const Caller& caller_;
  PersistentState& kept_;
  pid_t scanner_ = 0;
  bool continues_ = false;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_REVIEWED_RUN_H_
