// Finds what a command would have inherited from the caller's shell, had sudo not come between
// them.
#ifndef PICKET_SANDBOX_LAUNCHER_INHERITED_H_
#define PICKET_SANDBOX_LAUNCHER_INHERITED_H_

#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/fd.h"
#include "sandbox-launcher/init/protocol.h"

namespace picket {

// Each of these reads the kernel's account of a process, which the caller cannot dress up.
absl::StatusOr<Inherited> ReadInherited(pid_t process);
absl::StatusOr<std::vector<gid_t>> ReadGroups(pid_t process);

// Its descriptors above the standard three that an exec would leave open.
std::vector<int> InheritableFds(pid_t process);

// Gives this process those descriptors of another, under the same numbers. `handle` is its pidfd,
// and may be moved out of their way. Call it before any other file is kept open.
absl::Status AdoptFds(pid_t process, Fd& handle);

// Leaves as many of the processors as a limit of `cpus` can keep busy, since that is the number by
// which `nproc` and most runtimes size their work.
void KeepProcessors(double cpus, cpu_set_t& processors);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_INHERITED_H_
