// Watches a launched sandbox from outside its cgroup: its init, the caller's signals, the sensor,
// the agent, and its owner's requests.
#ifndef PICKET_SANDBOX_LAUNCHER_SUPERVISOR_SUPERVISOR_H_
#define PICKET_SANDBOX_LAUNCHER_SUPERVISOR_SUPERVISOR_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "control/event_source.h"
#include "sandbox-launcher/init/init_link.h"
#include "sandbox-launcher/network/network.h"
#include "sandbox-launcher/sessions/sessions.h"
#include "sandbox-launcher/supervisor/agent_link.h"
#include "sandbox-launcher/supervisor/denial_feed.h"
#include "sandbox-launcher/supervisor/freeze_monitor.h"
#include "sandbox-launcher/supervisor/job_control.h"
#include "sandbox-launcher/supervisor/limit_monitor.h"
#include "sandbox-launcher/supervisor/stdio.h"
#include "sandbox-launcher/supervisor/watchdog.h"
#include "sandbox-launcher/supervisor/widener.h"
#include "sensor/sandbox_state_map.h"

namespace picket {

class Supervisor : public EventResponder {
 public:
  struct Parts {
    const Caller& caller;
    Policy& policy;
    const Tier& tier;
    const Inherited& inherited;
    const Cgroup& cgroup;
    const PrivateFolders& private_folders;
    const SandboxStateMap& sensor;
    InitLink& init;
    AgentClient& agent;
    std::string trail;
    Stdio& stdio;
    Reporter& reporter;
    Network& network;
    EventForwarder& forwarder;
    // These two are null where the host's sensor sees the workload.
    EventSource* event_source;
    std::unique_ptr<UserspaceEvaluator> evaluator;
    const DiskWatch* disk;               // null without that limit
    std::unique_ptr<Watchdog> watchdog;  // null where it would have nothing to check
    DenialFile& denials;
    Sessions::Setup sessions;
    Fd owner;  // a pidfd of the process that the sandbox ends with, if there is one
  };

  // Sets every watch. Call it before the workload starts.
  static absl::StatusOr<std::unique_ptr<Supervisor>> Create(Parts parts);

  EventLoop& loop() override { return *loop_; }

  // Returns once the sandbox's processes are gone.
  RunResult Run();
  // Gives the final result to the clients of the commands that ended with the sandbox.
  void Farewell(const RunResult& result) { sessions_.commands().Farewell(result); }

 private:
  Supervisor(Parts parts, std::unique_ptr<EventLoop> loop)
      : parts_(std::move(parts)), loop_(std::move(loop)) {}

  UserspaceEvaluator& evaluator() override { return *parts_.evaluator; }
  EventForwarder& forwarder() override { return parts_.forwarder; }
  void EndByRule(size_t rule) override { controller_.KillByRule(rule); }
  void FreezeByRule(size_t rule) override { controller_.FreezeByRule(rule); }
  void EndUnseen(const std::string& cause) override;
  bool IsFrozen() override { return controller_.freezer().IsFrozen(); }
  void EndByLimit(const std::string& limit) override {
    controller_.Kill(RunResult::ByLimit(limit));
  }
  void NoteLimit(const std::string& limit) override { limits_.Note(limit); }
  void KillProcess(int32_t pid) override { parts_.init.Send({InitMessage::kKill, pid}); }
  void AskForDenials(uint64_t question) override { denials_.Ask(question); }

  SandboxController::Parts ControllerParts();
  absl::Status Watch();
  Sessions::Parts SessionParts();
  absl::Status WatchCaller();
  void OnInit();
  void OnStarted();
  void Allow(const AllowNotice& allow);
  void AttachTerminal(Fd master);
  void OnNotice(const AgentNotice& notice);
  void OnSignal(int signal);
  void OnNewAgent();
  void OnThawed();
  void ReadWatchdog();
  // `was_killed` is whether the main command was.
  void CatchUp(bool was_killed);
  void EndAfterExit();
  // For work that must not run inside the current callback.
  void Later(EventLoop::Callback work) { loop_->After(absl::ZeroDuration(), std::move(work)); }

  Parts parts_;
  std::unique_ptr<EventLoop> loop_;
  SandboxController controller_{ControllerParts()};
  AgentLink agent_{{parts_.agent, parts_.caller.state, parts_.trail, *loop_, controller_,
                    parts_.reporter, [this] { OnNewAgent(); }}};
  LimitMonitor limits_{*loop_,      parts_.policy, parts_.cgroup,  parts_.private_folders,
                       controller_, agent_,        parts_.reporter};
  JobControl job_{*loop_, controller_, parts_.init, parts_.stdio.terminal()};
  FreezeMonitor freezes_{parts_.policy, controller_,     agent_,
                         job_,          parts_.reporter, [this] { OnThawed(); }};
  DenialFeed denials_{{parts_.denials, parts_.policy, parts_.agent, parts_.event_source, *loop_,
                       parts_.reporter, [this](const ViolationNotice& denial, const Json& line) {
                         sessions_.commands().OnDenial(denial, line);
                       }}};
  Sessions sessions_{SessionParts()};
  Widener widener_{{parts_.caller, parts_.policy, parts_.sessions.mount_plan, parts_.tier,
                    parts_.sensor.state(), parts_.network, controller_, parts_.reporter}};
  std::optional<int> exit_status_;
  int ending_signal_ = 0;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_SUPERVISOR_SUPERVISOR_H_
