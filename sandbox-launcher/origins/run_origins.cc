#include "sandbox-launcher/origins/run_origins.h"

#include "base/text.h"
#include "sandbox-launcher/mounts/fences.h"

namespace picket {

RunOrigins::RunOrigins(const Caller& caller, const Policy& policy, const MountPlan& mount_plan,
                       Reporter& reporter)
    : caller_(caller),
      mount_plan_(mount_plan),
      reporter_(reporter),
      guarded_(policy, mount_plan.anchors) {
  std::vector<std::string> warnings;
  committed_ = FindCommittedFiles(caller, mount_plan, guarded_, warnings);
  for (const std::string& warning : warnings) reporter.Tell("warning: " + warning);
}

absl::Status RunOrigins::Start(Tier& tier, const Cgroup& cgroup, const SandboxStateMap& sensor,
                               EventLoop& loop) {
  RETURN_IF_ERROR(tier.UseCommittedFiles(mount_plan_, committed_));
  ASSIGN_OR_RETURN(Fd root, tier.OpenRoot());
  if (!root.valid()) return absl::OkStatus();
  files_.emplace(std::move(root), mount_plan_, committed_);
  const bool watches = !committed_.files.empty() || guarded_.NeedsClosing();
  if (tier.event_source() == nullptr)
    stamps_.emplace(*files_, sensor.state(), watches ? sensor.FindMap("origins") : -1).Begin();
  if (!watches) return absl::OkStatus();
  const auto close = [this, &tier, &cgroup](const std::vector<std::string>& paths) {
    const absl::StatusOr<std::optional<MountedRoot>> mounts = tier.FindFences(cgroup);
    const absl::Status closed = mounts.ok() && mounts->has_value()
                                    ? CloseFiles(**mounts, paths, caller_.state.stage())
                                    : mounts.status();
    if (!closed.ok())
      reporter_.Tell(absl::StrCat("warning: ", Printable(closed.message()),
                                  "; a process that reads it will be killed"));
  };
  watch_.emplace(OriginWatch::Parts{loop, guarded_, *files_, stamps_ ? &*stamps_ : nullptr, close});
  return absl::OkStatus();
}

}  // namespace picket
