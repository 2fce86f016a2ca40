// The files that the caller's terminal and time zone depend on, where the sandbox would lack them.
#ifndef PICKET_SANDBOX_LAUNCHER_CALLER_FILES_H_
#define PICKET_SANDBOX_LAUNCHER_CALLER_FILES_H_

#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

// Adds a copy of the terminal's terminfo entry and, for an image, of the host's time zone.
void AddCallerFiles(const Caller& caller, MountPlan& mount_plan);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_CALLER_FILES_H_
