#include "sandbox-launcher/tiers/tier.h"

#include <linux/sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>

#include "base/child.h"
#include "base/files.h"

namespace picket {

std::unique_ptr<Tier> MakeTier(TierName name) {
  return name == TierName::kProcess ? MakeProcessTier() : MakeContainerTier();
}

absl::StatusOr<pid_t> Spawn(uint64_t namespaces, int cgroup_fd, const TierRequest& request,
                            const std::function<absl::Status()>& body) {
  clone_args arguments{};
  arguments.flags = namespaces | (cgroup_fd >= 0 ? CLONE_INTO_CGROUP : 0);
  arguments.exit_signal = SIGCHLD;
  arguments.cgroup = std::max(cgroup_fd, 0);
  const auto child = static_cast<pid_t>(syscall(SYS_clone3, &arguments, sizeof(arguments)));
  RETURN_IF_ERROR(Check(child, "cannot make the sandbox's namespaces"));
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Out of the terminal's reach: its signals are the supervisor's to pass on.
  setsid();
  dup2(request.errors, STDERR_FILENO);
  WriteAll(STDERR_FILENO, body().message()).IgnoreError();
  _exit(1);
}

absl::Status ExecWithControl(const TierRequest& request, const std::string& program,
                             const std::vector<std::string>& arguments) {
  ASSIGN_OR_RETURN(const Fd nothing, Open("/dev/null", O_RDWR));
  RETURN_IF_ERROR(
      PrepareForExec(std::array{nothing.get(), nothing.get(), request.errors, request.control}));
  return Exec(program, arguments, {});
}

}  // namespace picket
