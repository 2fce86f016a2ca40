#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "cli/run_flags.h"
#include "cli/session.h"
#include "policy/parse/quantity.h"
#include "policy/parse/settings.h"
#include "sandbox-launcher/sessions/remote_command.h"

namespace picket {
namespace {

struct ExecFlags {
  std::string sandbox, cwd, timeout;
  std::vector<std::string> env, command;
  bool quiet = false;
};

absl::StatusOr<to_sandbox::Exec> ExecRequestOf(const ExecFlags& flags, const Caller& caller) {
  to_sandbox::Exec request{.args = flags.command, .cwd = flags.cwd};
  if (!flags.timeout.empty()) {
    ASSIGN_OR_RETURN(const absl::Duration limit,
                     FromFlag("--timeout", "").where.Place(ParseDuration(flags.timeout)));
    request.timeout_ns = absl::ToInt64Nanoseconds(limit);
  }
  // The sandbox has the variables of the terminal that it was started in, which may be another.
  Policy wanted;
  for (const char* name : {"TERM", "COLORTERM"}) {
    if (isatty(STDOUT_FILENO) != 0 && caller.Variable(name)) wanted.env.push_back({name});
  }
  for (const std::string& variable : flags.env)
    RETURN_IF_ERROR(AddEnv(FromFlag("--env", variable), wanted));
  for (const auto& [name, given] : wanted.env) {
    if (const std::optional<std::string> value = given ? given : caller.Variable(name)) {
      request.env.push_back(absl::StrCat(name, "=", *value));
    } else if (!flags.quiet) {
      Say(absl::StrCat("warning: --env ", name, " is not set"));
    }
  }
  return request;
}

absl::StatusOr<int> ExecInSandbox(const Invocation& invocation) {
  ExecFlags flags;
  RETURN_IF_ERROR(
      Options("exec", "Run a command in a running sandbox, under its policy and in its trail.")
          .Value("--cwd", flags.cwd, "FOLDER", "In the sandbox; default: the workspace")
          .Repeated("--env", flags.env, "NAME[=VALUE]", "Set a variable, or pass yours")
          .Value("--timeout", flags.timeout, "DURATION", "Of this command; default: none")
          .Flag("-q,--quiet", flags.quiet, "Print only errors")
          .Argument("ID", flags.sandbox, kSandboxHelp)
          .Words(flags.command)
          .Parse(invocation));
  ASSIGN_OR_RETURN(to_sandbox::Exec request, ExecRequestOf(flags, invocation.caller));
  ASSIGN_OR_RETURN(SessionClient client, ConnectToSandbox(invocation.caller, flags.sandbox));
  ASSIGN_OR_RETURN(const from_sandbox::Exited exit,
                   RunWithOwnStdio(client, std::move(request), flags.quiet));
  if (exit.reason == "failed" && exit.message) Say(*exit.message);
  return exit.status;
}

}  // namespace

int ExecCommand(const Invocation& invocation) {
  const absl::StatusOr<int> status = ExecInSandbox(invocation);
  return status.ok() ? *status : Fail(status.status(), kStatusCannotStart);
}

}  // namespace picket
