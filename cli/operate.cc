// `kill`, `resume`, `allow` and `deny`, which change a running sandbox from outside.
#include <unistd.h>

#include "agent/api/client.h"
#include "agent/api/sandbox_registry.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/run_flags.h"
#include "cli/session.h"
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
  const absl::Status parsed =
      Options(Request::kOp, description).Argument("ID", sandbox, kSandboxHelp).Parse(invocation);
  return parsed.ok() ? Ask(invocation, Request{sandbox}) : Fail(parsed, kExitMisuse);
}

constexpr const char* kHostHelp = "A name, *.DOMAIN, an address or a CIDR, with an optional :PORT";

struct AllowFlags {
  std::string sandbox, host, period, publish, host_port, mount;
  bool once = false, always = false;
};

absl::Status ParseAllowFlags(const Invocation& invocation, AllowFlags& flags) {
  RETURN_IF_ERROR(
      Options("allow",
              "Give a running sandbox one more host, port or folder, or answer its question on a "
              "host. Its rules still apply.")
          .Argument("ID", flags.sandbox, kSandboxHelp)
          .Argument("HOST", flags.host, kHostHelp, false)
          .Value("--for", flags.period, "DURATION", "Default: until the sandbox ends")
          .Flag("--once", flags.once, "Only the connections that wait for an answer now")
          .Flag("--always", flags.always, "Also print the line for the policy")
          .Value("--publish", flags.publish, "[HOST_PORT:]PORT",
                 "Put a port of the sandbox on the host's loopback")
          .Value("--host-port", flags.host_port, "PORT",
                 "Put a port of the host's loopback on the sandbox's")
          .Value("--mount", flags.mount, "FOLDER",
                 "Make a folder visible, read-only; on the process and container tiers")
          .Parse(invocation));
  if (std::ranges::count(std::array{flags.host, flags.publish, flags.host_port, flags.mount}, "") !=
      3)
    return Error("name one of HOST, --publish, --host-port and --mount; see picket allow --help");
  const int spans = (flags.once ? 1 : 0) + (flags.always ? 1 : 0) + (flags.period.empty() ? 0 : 1);
  if (spans > (flags.host.empty() ? 0 : 1))
    return Error("--for, --once and --always each need a HOST, and exclude each other");
  if (!flags.period.empty())
    RETURN_IF_ERROR(FromFlag("--for", "").where.Place(ParseDuration(flags.period)).status());
  Policy trial;
  if (!flags.publish.empty()) return trial.network.Publish(FromFlag("--publish", flags.publish));
  if (!flags.host_port.empty()) return AddHostPort(FromFlag("--host-port", flags.host_port), trial);
  return flags.host.empty() ? absl::OkStatus() : AddEgress(FromFlag("allow", flags.host), trial);
}

void PrintPolicyLine(const std::string& entry) {
  Say("to allow it in every run, add this to the policy:");
  Print(PolicyLineFor(entry) + "\n");
}

absl::Status AnswerQuestion(SessionClient& client, const std::string& host, QuestionState state) {
  ASSIGN_OR_RETURN(const auto accepted, client.Call<from_sandbox::Accepted>(
                                            to_sandbox::Answer{.host = host, .state = state}));
  for (const std::string& entry : accepted.entries) {
    if (state == QuestionState::kAlways) PrintPolicyLine(entry);
  }
  return absl::OkStatus();
}

}  // namespace

int KillCommand(const Invocation& invocation) {
  return Operate<KillRequest>(invocation, "End a running sandbox, and wait until it is gone.");
}

int ResumeCommand(const Invocation& invocation) {
  return Operate<ResumeRequest>(invocation, "Thaw a frozen sandbox.");
}

int AllowCommand(const Invocation& invocation) {
  AllowFlags flags;
  if (const absl::Status parsed = ParseAllowFlags(invocation, flags); !parsed.ok())
    return Fail(parsed, kExitMisuse);
  // An answer needs no privileges, so it is tried before they are asked for.
  if (!flags.host.empty() && flags.period.empty() && !invocation.caller.served) {
    const QuestionState state = flags.once     ? QuestionState::kOnce
                                : flags.always ? QuestionState::kAlways
                                               : QuestionState::kRun;
    absl::StatusOr<SessionClient> client = ConnectToSandbox(invocation.caller, flags.sandbox);
    const absl::Status answered =
        client.ok() ? AnswerQuestion(*client, flags.host, state) : client.status();
    if (answered.ok()) return 0;
    if (flags.once || absl::IsFailedPrecondition(answered) ||
        (client.ok() && !absl::IsNotFound(answered)))
      return Fail(answered, kExitFinding);
  }
  AllowRequest request{.sandbox = flags.sandbox, .allow = flags.host, .for_ = flags.period};
  if (!flags.publish.empty()) request.widening = {.publish = flags.publish};
  if (!flags.host_port.empty()) request.widening = {.host_port = flags.host_port};
  if (!flags.mount.empty())
    request.widening = {.mount = AbsolutePath(flags.mount, CurrentFolder())};
  const int status = Ask(invocation, request);
  if (status == 0 && flags.always && !NeedsElevation(invocation)) PrintPolicyLine(flags.host);
  return status;
}

int DenyCommand(const Invocation& invocation) {
  std::string sandbox;
  std::string host;
  const absl::Status parsed =
      Options(
          "deny",
          "Refuse a connection that waits for an answer, and any later one to that destination.")
          .Argument("ID", sandbox, kSandboxHelp)
          .Argument("HOST", host, kHostHelp)
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  absl::StatusOr<SessionClient> client = ConnectToSandbox(invocation.caller, sandbox);
  const absl::Status answered =
      client.ok() ? AnswerQuestion(*client, host, QuestionState::kDenied) : client.status();
  return answered.ok() ? 0 : Fail(answered, kExitFinding);
}

}  // namespace picket
