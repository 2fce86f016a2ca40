// What the commands share.
#ifndef PICKET_CLI_COMMAND_H_
#define PICKET_CLI_COMMAND_H_

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "sandbox-launcher/caller.h"

namespace CLI {
class App;
}

namespace picket {

inline constexpr int kExitFinding = 1;
inline constexpr int kExitMisuse = 2;

struct Invocation {
  const Caller& caller;
  std::vector<std::string> arguments;  // as typed, from the command's name on
  std::string options_like;            // for completion: only list the options that begin so
};

// A command's options. It keeps CLI11's large header to one file.
class Options {
 public:
  Options(const std::string& command, const std::string& description);
  ~Options();

  Options& Flag(const std::string& name, bool& value, const std::string& help);
  Options& Value(const std::string& name, std::string& value, const std::string& type,
                 const std::string& help);
  Options& Repeated(const std::string& name, std::vector<std::string>& values,
                    const std::string& type, const std::string& help);
  Options& Argument(const std::string& name, std::string& value, const std::string& help,
                    bool required = true);
  Options& Arguments(const std::string& name, std::vector<std::string>& values,
                     const std::string& help, bool required = true);
  // The first argument that is no option ends the options.
  Options& Words(std::vector<std::string>& words);

  // Fails with Cancelled once it has printed the help.
  absl::Status Parse(const Invocation& invocation);

 private:
  std::unique_ptr<CLI::App> app_;
};

// Whether the command must first be run again with privileges, by RunElevated.
bool NeedsElevation(const Invocation& invocation);

// Prints the error, and returns `status`; 0 if the "error" is only that help was shown.
int Fail(const absl::Status& error, int status);

void Print(absl::string_view text);

// The trails that the arguments name, each a file, a folder, an ID or "last".
absl::StatusOr<std::vector<std::string>> FindTrails(const Invocation& invocation,
                                                    const std::vector<std::string>& names);
// Adds the argument TRAIL to `options`, parses them, and finds those.
absl::StatusOr<std::vector<std::string>> ParseWithTrails(Options& options,
                                                         const Invocation& invocation);
inline constexpr const char* kTrailHelp =
    "A file or a collected stream, a folder, a sandbox's ID, or last";
inline constexpr const char* kKeyHelp =
    "A file as `picket key` prints it, a folder of those, or 64 hex digits. Repeats. Default: this "
    "node's";
bool IsBeingWritten(const StateFolder& state, const std::string& trail);

// A time, or a duration ago.
absl::StatusOr<absl::Time> ParseMoment(const std::string& flag, const std::string& text);

int RunCommand(const Invocation& invocation);
int CreateCommand(const Invocation& invocation);
int ExecCommand(const Invocation& invocation);
int CpCommand(const Invocation& invocation);
int AttachCommand(const Invocation& invocation);
int WatchCommand(const Invocation& invocation);
int DenyCommand(const Invocation& invocation);
int ApiCommand(const Invocation& invocation);
int PsCommand(const Invocation& invocation);
int KillCommand(const Invocation& invocation);
int ResumeCommand(const Invocation& invocation);
int AllowCommand(const Invocation& invocation);
int CheckCommand(const Invocation& invocation);
int LogCommand(const Invocation& invocation);
int AgentCommand(const Invocation& invocation);
int RetireCommand(const Invocation& invocation);
int DoctorCommand(const Invocation& invocation);
int WhyCommand(const Invocation& invocation);
int ReplayCommand(const Invocation& invocation);
int LearnCommand(const Invocation& invocation);
int VerifyCommand(const Invocation& invocation);
int KeyCommand(const Invocation& invocation);
int ReportCommand(const Invocation& invocation);
int ExportCommand(const Invocation& invocation);
int ImportCommand(const Invocation& invocation);
int SchemaCommand(const Invocation& invocation);
int DiffCommand(const Invocation& invocation);
int ApplyCommand(const Invocation& invocation);
int DiscardCommand(const Invocation& invocation);
int UndoCommand(const Invocation& invocation);
int RmCommand(const Invocation& invocation);
int PipelineCommand(const Invocation& invocation);
int ProfilesCommand(const Invocation& invocation);
int CompletionCommand(const Invocation& invocation);

struct Command {
  absl::string_view name;
  int (*run)(const Invocation&);
  absl::string_view summary;
  bool is_served = false;  // it needs root, and the service runs it for users who are not
};

std::span<const Command> Commands();

// Returns the ID, or for `last` that of the sandbox which the caller started most recently.
absl::StatusOr<std::string> ResolveSandbox(const Caller& caller, const std::string& id);
inline constexpr const char* kSandboxHelp = "As `picket ps` lists it, or last";

}  // namespace picket

#endif  // PICKET_CLI_COMMAND_H_
