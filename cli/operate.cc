// `kill` and `resume`, which differ only in what they ask of the agent.
#include <unistd.h>

#include "agent/client.h"
#include "base/text.h"
#include "cli/command.h"

namespace picket {

namespace {

int Operate(const Invocation& invocation, const std::string& op, const std::string& description) {
  std::string sandbox;
  const absl::Status parsed =
      Options(op, description).Argument("ID", sandbox, "As `picket ps` lists it").Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  if (geteuid() != 0) {
    const absl::StatusOr<int> elevated = RunElevated(invocation.arguments);
    return elevated.ok() ? *elevated : Fail(elevated.status(), kExitFinding);
  }
  absl::StatusOr<AgentClient> agent = AgentClient::Connect(invocation.caller.state);
  if (absl::IsUnavailable(agent.status()))
    return Fail(Error("no sandbox named ", Quoted(sandbox), " is running"), kExitFinding);
  if (!agent.ok()) return Fail(agent.status(), kExitFinding);
  const absl::Status done =
      agent->Call({{"op", op}, {"sandbox", sandbox}, {"by", invocation.caller.name}}).status();
  return done.ok() ? 0 : Fail(done, kExitFinding);
}

}  // namespace

int KillCommand(const Invocation& invocation) {
  return Operate(invocation, "kill", "End a running sandbox, and wait until it is gone.");
}

int ResumeCommand(const Invocation& invocation) {
  return Operate(invocation, "resume", "Thaw a frozen sandbox.");
}

}  // namespace picket
