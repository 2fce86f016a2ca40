// The commands that `picket exec` and `picket cp` run in a sandbox, from request to exit status.
#ifndef PICKET_SANDBOX_LAUNCHER_SESSIONS_COMMAND_TABLE_H_
#define PICKET_SANDBOX_LAUNCHER_SESSIONS_COMMAND_TABLE_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sandbox-launcher/init/init_link.h"
#include "sandbox-launcher/sessions/command_streams.h"
#include "sandbox-launcher/sessions/session_server.h"
#include "sandbox-launcher/supervisor/agent_link.h"

namespace picket {

class CommandTable {
 public:
  struct Parts {
    EventLoop& loop;
    const Policy& policy;
    const WorkloadSpec& workload;  // the main command's, which the others are made like
    InitLink& init;
    SessionServer& server;
    AgentLink& agent;
    OutputLog& log;
    bool is_remote = false;  // the workload runs under another kernel
    // Handles all that the sandbox has done so far. Returns whether it goes on.
    std::function<bool()> catch_up;
    // Calls OnDenial for each new denial: those that the agent has announced, or with `all` any.
    std::function<void(bool all)> take_denials;
    std::function<std::string(const std::string& program, int error)> explain_exec_failure;
  };

  explicit CommandTable(Parts parts) : parts_(std::move(parts)) {}

  absl::Status Start(SessionId session, const to_sandbox::Exec& request,
                     const std::vector<Fd>& fds);
  // Each of these does nothing for a session without a running command.
  void Signal(SessionId session, int signal);
  void Resize(SessionId session, int32_t size);
  void OnClose(SessionId session);

  void OnInit(InitLink::Report report);
  // `line` is as in $PICKET_DENIALS.
  void OnDenial(const ViolationNotice& denial, const Json& line);
  void TellAll(const std::string& line);

  // Once the sandbox's processes are gone: records the end of each command that was still running.
  // Farewell then gives their clients the result, which by then is final.
  void Finish(const RunResult& result);
  void Farewell(const RunResult& result);

  bool is_busy() const;

 private:
  struct Command {
    Command(EventLoop& loop, OutputLog& log, std::function<void()> on_change)
        : streams(loop, log, std::move(on_change)), timer(loop) {}

    std::optional<SessionId> session;  // until it has the result, or closes
    CommandRecord record;
    CommandStreams streams;
    Timer timer;
    int32_t pid = 0;
    std::optional<from_sandbox::Exited> ended_early;  // why Picket is ending it
    std::optional<std::string> fatal_rule;
    std::optional<from_sandbox::Exited> result;
  };

  Command* Running(SessionId session);
  WorkloadSpec WorkloadOf(const to_sandbox::Exec& request) const;
  void GiveTerminal(Command& command, Fd master);
  void Kill(Command& command);
  from_sandbox::Exited ResultOf(const Command& command, const InitMessage& report) const;
  void SetRule(const std::string& id, from_sandbox::Exited& result) const;
  void Record(Command& command);
  void End(Command& command, const std::optional<InitMessage>& report);
  // Gives the client its result once it has all output, and forgets a command that is over.
  void Settle(int32_t number);

  Parts parts_;
  std::map<int32_t, Command> commands_;
  int32_t started_ = 0;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SESSIONS_COMMAND_TABLE_H_
