#include <unistd.h>

#include "agent/api/client.h"
#include "base/text.h"
#include "cli/command.h"

namespace picket {

int RetireCommand(const Invocation& invocation) {
  const absl::Status parsed = Options("retire",
                                      "Stop guarding this node's containers: finish their trails, "
                                      "let new ones start, and remove the pins.")
                                  .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  if (geteuid() != 0) return Fail(Error("that needs root; run: sudo picket retire"), kExitFinding);
  if (const absl::Status prepared = invocation.caller.state.Prepare(); !prepared.ok())
    return Fail(prepared, kExitFinding);
  absl::StatusOr<AgentClient> agent = AgentClient::ConnectOrStart(invocation.caller.state);
  const absl::StatusOr<RetireRequest::Reply> retired =
      agent.ok() ? agent->Call(RetireRequest{}) : agent.status();
  if (!retired.ok()) return Fail(retired.status(), kExitFinding);
  Say("released " + Counted(retired->released, "container"));
  return 0;
}

}  // namespace picket
