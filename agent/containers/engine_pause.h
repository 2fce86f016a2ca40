// A container's engine pauses it by the same file with which Picket freezes it.
#ifndef PICKET_AGENT_CONTAINERS_ENGINE_PAUSE_H_
#define PICKET_AGENT_CONTAINERS_ENGINE_PAUSE_H_

#include <string>

#include "control/cgroup_tree.h"
#include "control/freezer.h"

namespace picket {

// If the engine has thawed the container: forgets its pause, and restores any freeze of Picket's.
inline void FollowEngineThaw(const Freezer& freezer, const std::string& cgroup) {
  if (freezer.IsFrozen() && ReadCounter(cgroup + "/cgroup.freeze") == 0)
    freezer.Thaw(FreezeReason::kEngine).IgnoreError();
}

// A container that its engine had paused stays so when `reason` is dropped.
inline absl::Status FreezeContainer(const Freezer& freezer, const std::string& cgroup,
                                    FreezeReason reason) {
  FollowEngineThaw(freezer, cgroup);
  if (!freezer.IsFrozen() && ReadCounter(cgroup + "/cgroup.freeze") == 1)
    RETURN_IF_ERROR(freezer.Freeze(FreezeReason::kEngine));
  return freezer.Freeze(reason);
}

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_ENGINE_PAUSE_H_
