#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "absl/strings/str_format.h"
#include "agent/api/service.h"
#include "agent/containers/helper_process.h"
#include "base/text.h"
#include "cli/cluster_commands.h"
#include "cli/command.h"
#include "gateway/gateway.h"
#include "sandbox-launcher/service/monitor.h"
#include "sandbox-launcher/tiers/microvm/guest/boot.h"

namespace picket {
namespace {

constexpr auto kCommands = std::to_array<Command>({
    {"run", RunCommand, "Run a command in a sandbox, watched and enforced", true},
    {"create", CreateCommand, "Start a sandbox with no command, and print its ID", true},
    {"exec", ExecCommand, "Run a command in a running sandbox"},
    {"cp", CpCommand, "Copy files into a running sandbox, or out of it"},
    {"attach", AttachCommand, "Come back to a detached run"},
    {"watch", WatchCommand, "Follow a running sandbox, and answer its questions"},
    {"ps", PsCommand, "List sandboxes"},
    {"kill", KillCommand, "End a running sandbox", true},
    {"resume", ResumeCommand, "Thaw a frozen sandbox", true},
    {"allow", AllowCommand, "Give a running sandbox one more host, port or folder", true},
    {"deny", DenyCommand, "Refuse a connection that waits for an answer"},
    {"diff", DiffCommand, "Show what a sandbox changed"},
    {"apply", ApplyCommand, "Carry its pending changes into the workspace"},
    {"discard", DiscardCommand, "Drop them"},
    {"undo", UndoCommand, "Restore what a direct run or an apply changed"},
    {"rm", RmCommand, "Remove what is kept of a sandbox"},
    {"pipeline", PipelineCommand, "Run steps, each in its own sandbox", true},
    {"profiles", ProfilesCommand, "List the built-in policies, or print one"},
    {"check", CheckCommand,
     "Validate policies, run their examples, and print each rule's strength"},
    {"log", LogCommand, "Read, filter or follow trails, or draw their processes"},
    {"why", WhyCommand, "Explain each denial, and how to allow it"},
    {"replay", ReplayCommand, "Judge recorded runs by another policy"},
    {"learn", LearnCommand, "Draft a policy from good runs"},
    {"verify", VerifyCommand, "Prove a trail whole"},
    {"key", KeyCommand, "Print the node's public key"},
    {"report", ReportCommand, "Draw a trail as one HTML page"},
    {"export", ExportCommand, "Print trails as OCSF events"},
    {"import", ImportCommand, "Turn Sigma rules into a policy"},
    {"schema", SchemaCommand, "Print the JSON Schema of policies"},
    {"api", ApiCommand, "Serve one request of the JSON interface, for programs"},
    {"agent", AgentCommand, "Run the node agent in the foreground"},
    {"retire", RetireCommand, "Stop guarding this node's containers, before an uninstall"},
    {"doctor", DoctorCommand, "Show what this host can enforce, and the fix for each gap"},
    {"completion", CompletionCommand, "Print the completion script for bash, zsh or fish"},
});

std::string Usage() {
  std::string usage = "Usage: picket COMMAND [OPTIONS]\n\n";
  for (const Command& command : kCommands)
    absl::StrAppendFormat(&usage, "  %-12s%s\n", command.name, command.summary);
  return usage + "\n`picket COMMAND --help` lists a command's options.\n";
}

int RunAndFlush(const Command& command, const Invocation& invocation) {
  const int status = command.run(invocation);
  return std::fflush(stdout) == 0 && std::ferror(stdout) == 0
             ? status
             : Fail(ErrnoError("cannot write the output"), kExitFinding);
}

int RunServed(const Caller& caller, const std::vector<std::string>& arguments) {
  const auto* command = std::ranges::find(kCommands, arguments[0], &Command::name);
  if (command == kCommands.end() || !command->is_served)
    return Fail(Error("the service does not run ", Quoted(arguments[0])), kExitMisuse);
  return RunAndFlush(*command, {caller, arguments});
}

int Main(std::vector<std::string> arguments) {
  std::string handover;
  if (arguments.size() > 2 && arguments[0] == kElevatedFlag) {
    handover = arguments[1];
    arguments.erase(arguments.begin(), arguments.begin() + 2);
  }
  if (arguments.empty()) {
    std::fputs(Usage().c_str(), stderr);
    return kExitMisuse;
  }
  const std::string name = arguments[0];
  if (name == kGatewayCommand) RunGateway();
  if (name == kHolderCommand) RunHolder();
  if (const std::optional<int> status = RunClusterCommand(arguments)) return *status;
  if (name == kServeCommand) RunMonitor(RunServed);
  if (name == kGuestCommand && getpid() == 1) RunGuest();
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    Print(name == "--version" ? "picket " PICKET_VERSION "\n" : Usage());
    return 0;
  }
  std::vector<absl::string_view> names;
  for (const Command& command : kCommands) {
    names.push_back(command.name);
    if (command.name != name) continue;
    const absl::StatusOr<Caller> caller = IdentifyCaller(handover);
    if (!caller.ok())
      return Fail(caller.status(), MatchesAny(name, {"run", "create", "exec"}) ? 125 : kExitMisuse);
    return RunAndFlush(command, {*caller, std::move(arguments)});
  }
  return Fail(Error("unknown command ", Quoted(name), Suggest(name, names)), kExitMisuse);
}

}  // namespace
std::span<const Command> Commands() { return kCommands; }

}  // namespace picket

int main(int argc, char** argv) {
  // Otherwise a file that Picket opens could become the workload's stdin or stdout. Writing to
  // a closed stdout must still fail, so that its loss is reported.
  for (int fd = 0; fd < 3; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDOUT_FILENO ? O_RDONLY : O_RDWR);
  }
  return picket::Main({argv + std::min(argc, 1), argv + argc});
}
