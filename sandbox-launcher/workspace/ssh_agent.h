// Lends a workload the caller's SSH agent, to list keys and to sign, and for nothing else: an agent
// can also be told to load a library, or to forget its keys.
#ifndef PICKET_SANDBOX_LAUNCHER_WORKSPACE_SSH_AGENT_H_
#define PICKET_SANDBOX_LAUNCHER_WORKSPACE_SSH_AGENT_H_

#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

inline constexpr const char* kSshSocket = "/run/picket/ssh/agent";

// Adds the socket to the mount plan, and returns its listener.
absl::StatusOr<Fd> PlanSshAgent(const Caller& caller, MountPlan& mount_plan);
// On threads that last as long as this process.
void ServeSshAgent(const Caller& caller, Fd listener);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_WORKSPACE_SSH_AGENT_H_
