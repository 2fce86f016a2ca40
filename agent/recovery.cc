#include "agent/recovery.h"

#include <spdlog/spdlog.h>

#include "control/cgroup_tree.h"

namespace picket {

absl::Status RestartRecovery::Run(const Node& node, const std::vector<RegistryEntry>& registry) {
  node.unfinished.Recover();
  ASSIGN_OR_RETURN(unclaimed_, node.sensor.Inherit());
  for (const RegistryEntry& entry : registry) {
    const absl::Status inherited = entry.attached ? containers_.Inherit(node, entry, unclaimed_)
                                                  : sandboxes_.Inherit(node, entry, unclaimed_);
    if (inherited.ok()) continue;
    const bool had_ended = absl::IsAlreadyExists(inherited);
    if (!had_ended)
      spdlog::error("ending {}{}, whose trail cannot go on: {}",
                    entry.attached ? "the container " : "", entry.sandbox,
                    std::string(inherited.message()));
    if (!entry.attached) {
      SweepUnrecorded(node, entry);
      continue;
    }
    // A container's cgroup is its runtime's to remove.
    if (!had_ended) KillCgroup(entry.cgroups[0]).IgnoreError();
    RemoveRegistryEntry(node.state, entry.sandbox);
  }
  for (const auto& [run, binding] : unclaimed_) binding->MarkKilled();
  if (has_unclaimed()) node.loop.After(absl::Minutes(1), [this] { unclaimed_.clear(); });
  // Only now, since ending one sandbox reads the events of all.
  RETURN_IF_ERROR(containers_.Start(node));
  sandboxes_.AwaitSupervisors(node);
  return absl::OkStatus();
}

void RestartRecovery::SweepUnrecorded(const Node& node, const RegistryEntry& entry) {
  KillCgroup(entry.cgroups[0]).IgnoreError();
  if (IsPopulated(entry.cgroups[0]) || !RemoveCgroups(entry.cgroups).ok())
    return node.loop.After(absl::Milliseconds(100),
                           [this, node, entry] { SweepUnrecorded(node, entry); });
  // A new sandbox may have taken its name meanwhile.
  if (sandboxes_.Find(entry.sandbox) == nullptr && !containers_.Has(entry.sandbox))
    RemoveRegistryEntry(node.state, entry.sandbox);
}

}  // namespace picket
