// Serves a running sandbox's owner: `picket exec`, `cp`, `attach` and `watch`, and answers to
// questions.
#ifndef PICKET_SANDBOX_LAUNCHER_SESSIONS_SESSIONS_H_
#define PICKET_SANDBOX_LAUNCHER_SESSIONS_SESSIONS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sandbox-launcher/mounts/mount_plan.h"
#include "sandbox-launcher/network/questions.h"
#include "sandbox-launcher/sessions/command_table.h"
#include "sandbox-launcher/sessions/detachment.h"
#include "sandbox-launcher/sessions/idle_watch.h"
#include "sandbox-launcher/supervisor/freeze_monitor.h"

namespace picket {

class Sessions {
 public:
  // What the launcher has prepared for it.
  struct Setup {
    Fd listener;
    const WorkloadSpec& workload;
    const MountPlan& mount_plan;
    OutputLog& log;
    Detachment* detachment;     // null in the foreground
    bool runs_commands = true;  // the tier does
    std::function<std::string(const std::string& program, int error)> explain_exec_failure;
    std::function<std::vector<std::string>()> marks;  // those that the sandbox has now
    std::function<void(bool any)> note_processes;     // as in ChangeTracker
  };
  struct Parts {
    Setup& setup;
    const Caller& caller;
    std::string trail;
    EventLoop& loop;
    const Policy& policy;
    const Cgroup& cgroup;
    InitLink& init;
    AgentLink& agent;
    Network& network;
    SandboxController& controller;
    FreezeMonitor& freezes;
    Reporter& reporter;
    // These three are as in CommandTable::Parts.
    bool is_remote = false;
    std::function<bool()> catch_up;
    std::function<void(bool all)> take_denials;
    std::function<void()> on_resize;  // of the detachment's terminal
  };

  explicit Sessions(Parts parts) : parts_(std::move(parts)) {}

  absl::Status Watch();

  // Call it when init has started a process, and when it has none left.
  void NoteProcesses(bool any) { setup_.note_processes(has_processes_ = any); }
  CommandTable& commands() { return commands_; }
  Questions& questions() { return questions_; }

 private:
  SessionServer::Parts ServerParts();
  void OnRequest(SessionId session, const SessionRequest& request, const std::vector<Fd>& fds);
  void OnClose(SessionId session);
  absl::Status Exec(SessionId session, const to_sandbox::Exec& request, const std::vector<Fd>& fds);
  absl::Status Attach(SessionId session);
  void Resize(SessionId session, int32_t size);
  void Answer(SessionId session, const to_sandbox::Answer& answer);
  absl::Status Freeze(SessionId session, bool frozen);
  from_sandbox::State Look() const;

  Parts parts_;
  Setup& setup_ = parts_.setup;
  SessionServer server_{ServerParts()};
  CommandTable commands_{{parts_.loop, parts_.policy, setup_.workload, parts_.init, server_,
                          parts_.agent, setup_.log, parts_.is_remote, parts_.catch_up,
                          parts_.take_denials, setup_.explain_exec_failure}};
  Questions questions_{
      {parts_.loop, parts_.policy, parts_.network, parts_.agent, parts_.reporter, setup_.marks}};
  std::map<SessionId, std::optional<Pump>> attached_;  // each with what passes on its keys
  std::optional<IdleWatch> idle_;
  bool has_processes_ = false;
  int64_t visits_ = 0;  // commands and attachments so far
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SESSIONS_SESSIONS_H_
