#include <string>

#include "audit/trail/run_result.h"
#include "cli/command.h"
#include "sandbox-launcher/sessions/attachment.h"

namespace picket {

int AttachCommand(const Invocation& invocation) {
  std::string id;
  const absl::Status parsed =
      Options("attach",
              "Come back to a detached run; Ctrl-] leaves it going again. Into a file or a pipe, "
              "or once the run has ended, it prints the output that was kept.")
          .Argument("ID", id, kSandboxHelp)
          .Parse(invocation);
  const absl::StatusOr<std::string> sandbox =
      parsed.ok() ? ResolveSandbox(invocation.caller, id) : parsed;
  const absl::StatusOr<int> status =
      sandbox.ok() ? AttachToSandbox(invocation.caller, *sandbox) : sandbox.status();
  return status.ok() ? *status : Fail(status.status(), kStatusCannotStart);
}

}  // namespace picket
