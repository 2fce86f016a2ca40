// `kill`, `resume` and `allow`, which differ only in what they ask of the agent.
#include <unistd.h>

#include "agent/api/client.h"
#include "agent/api/sandbox_registry.h"
#include "base/text.h"
#include "cli/command.h"
#include "policy/parse/egress.h"
#include "policy/parse/quantity.h"
#include "sandbox-launcher/service/client.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

template <typename Request>
int Ask(const Invocation& invocation, Request request) {
  if (NeedsElevation(invocation)) {
    const absl::StatusOr<int> elevated = RunElevated(invocation.caller, invocation.arguments);
    return elevated.ok() ? *elevated : Fail(elevated.status(), kExitFinding);
  }
  absl::StatusOr<std::string> sandbox = ResolveSandbox(invocation.caller, request.sandbox);
  if (!sandbox.ok()) return Fail(sandbox.status(), kExitFinding);
  request.sandbox = *std::move(sandbox);
  if (invocation.caller.served) request.user = invocation.caller.uid;
  const RootRights root;
  // Sandboxes outlive an agent.
  const StateFolder& state = invocation.caller.state;
  absl::StatusOr<AgentClient> agent = ReadRegistry(state).empty()
                                          ? AgentClient::Connect(state)
                                          : AgentClient::ConnectOrStart(state);
  if (absl::IsUnavailable(agent.status()))
    return Fail(Error("no sandbox named ", Quoted(request.sandbox), " is running"), kExitFinding);
  if (!agent.ok()) return Fail(agent.status(), kExitFinding);
  request.by = invocation.caller.name;
  const absl::Status done = agent->Call(request).status();
  return done.ok() ? 0 : Fail(done, kExitFinding);
}

template <typename Request>
int Operate(const Invocation& invocation, const std::string& description) {
  std::string sandbox;
  const absl::Status parsed = Options(Request::kOp, description)
                                  .Argument("ID", sandbox, "As `picket ps` lists it, or last")
                                  .Parse(invocation);
  return parsed.ok() ? Ask(invocation, Request{sandbox}) : Fail(parsed, kExitMisuse);
}

}  // namespace

int KillCommand(const Invocation& invocation) {
  return Operate<KillRequest>(invocation, "End a running sandbox, and wait until it is gone.");
}

int ResumeCommand(const Invocation& invocation) {
  return Operate<ResumeRequest>(invocation, "Thaw a frozen sandbox.");
}

int AllowCommand(const Invocation& invocation) {
  std::string sandbox;
  std::string host;
  std::string period;
  absl::Status parsed =
      Options("allow", "Let a running sandbox reach one more host. Its rules still apply.")
          .Argument("ID", sandbox, "As `picket ps` lists it, or last")
          .Argument("HOST", host, "A name, *.DOMAIN, an address or a CIDR, with an optional :PORT")
          .Value("--for", period, "DURATION", "Default: until the sandbox ends")
          .Parse(invocation);
  if (Policy trial; parsed.ok())
    parsed = AddEgress({host, {std::make_shared<std::string>("allow")}}, trial);
  if (parsed.ok() && !period.empty())
    parsed = Location{std::make_shared<std::string>("--for")}.Place(ParseDuration(period)).status();
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  return Ask(invocation, AllowRequest{.sandbox = sandbox, .allow = host, .for_ = period});
}

}  // namespace picket
