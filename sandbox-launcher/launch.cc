#include "sandbox-launcher/launch.h"

#include <sys/wait.h>

#include <csignal>

#include "absl/time/clock.h"
#include "agent/api/reservation.h"
#include "base/bit_names.h"
#include "base/child.h"
#include "base/json_fields.h"
#include "control/systemd_scope.h"
#include "sandbox-launcher/acting_user.h"
#include "sandbox-launcher/exec_failure.h"
#include "sandbox-launcher/inherited.h"
#include "sandbox-launcher/mounts/private_folders.h"
#include "sandbox-launcher/origins/run_origins.h"
#include "sandbox-launcher/run_plan.h"
#include "sandbox-launcher/supervisor/supervisor.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

// Builds the planned sandbox, hands it to a Supervisor, and takes it down again.
class Launcher {
 public:
  Launcher(LaunchRequest request, const Inherited& inherited)
      : request_(std::move(request)),
        inherited_(inherited),
        sandbox_(request_.name.empty() ? token_ : request_.name),
        reporter_(request_.policy, sandbox_, request_.quiet),
        workspace_(request_.caller, request_.workspace, sandbox_, reporter_) {}

  RunResult Run() {
    const absl::Status built = Build();
    const absl::StatusOr<RunResult> ran = built.ok() ? Supervise(*agent_, *cgroup_) : built;
    RunResult result = ran.ok() ? *ran : FailedStart(ran.status());
    if (const absl::Status removed = cgroup_ ? cgroup_->Remove() : absl::OkStatus();
        !removed.ok() && !result.error)
      result.error = std::string(removed.message());
    if (trail_) FinishTrail(*agent_, result);
    if (init_pid_ > 0) waitpid(init_pid_, nullptr, WNOHANG);
    if (ran.ok()) FinishOutput(result);
    result.AddFailure(FinishWorkspace(result));
    if (private_folders_) result.AddFailure(private_folders_->Remove());
    if (log_) result.AddFailure(log_->status());
    if (request_.policy.fails_on_violation) result.FailIfViolated();
    reporter_.Summarize(result);
    if (supervisor_) supervisor_->Farewell(result);
    result.sandbox = sandbox_;
    if (!result.trail) result.trail = trail_;
    return result;
  }

 private:
  absl::Status Build() {
    const StateFolder& state = request_.caller.state;
    if (request_.policy.select)
      return Error("a policy with select is for the agent to put on pods, not for run");
    if (request_.command.empty() && !tier_->RunsCommands())
      return Error("the ", NameIn(kTierNames, request_.policy.tier),
                   " tier runs one module, so it needs `picket run`");
    if (request_.owner) {
      ASSIGN_OR_RETURN(owner_, Location{std::make_shared<std::string>("--owner")}.Place(
                                   OpenPidFd(*request_.owner)));
    }
    RETURN_IF_ERROR(state.Prepare());
    ASSIGN_OR_RETURN(AgentClient connected, AgentClient::ConnectOrStart(state));
    AgentClient& agent = agent_.emplace(std::move(connected));
    RETURN_IF_ERROR(plan_.Make(agent, sandbox_, inherited_));
    ASSIGN_OR_RETURN(private_folders_, PrivateFolders::Create(state, token_));
    plan_.mounts.private_folders = private_folders_->path();
    const std::string name = "picket-" + token_;
    ASSIGN_OR_RETURN(CgroupLayout layout, ClaimCgroupLayout(name, "Picket sandbox " + sandbox_));
    Cgroup& cgroup = cgroup_.emplace(std::move(layout), name);
    ReserveRequest reservation = std::move(plan_.reservation);
    reservation.run = token_;
    reservation.cgroups = cgroup.AllPaths();
    mark_names_ = reservation.marks;
    // The agent learns of the cgroups before they exist, so that it can sweep them whenever this
    // process dies. It starts the trail while the sandbox is being built.
    RETURN_IF_ERROR(agent.Send(reservation));
    const absl::Status created = cgroup.Create(request_.policy.limits);
    absl::StatusOr<InitLink> init =
        created.ok() ? InitLink::Spawn(*tier_, plan_.mounts, cgroup, state.stage()) : created;
    ASSIGN_OR_RETURN(const ReserveRequest::Reply reserved, agent.AwaitReply<ReserveRequest>());
    trail_ = reserved.trail;
    lease_ = agent.TakeFds();
    ASSIGN_OR_RETURN(init_, std::move(init));
    ASSIGN_OR_RETURN(listener_, ListenForOwner(request_.caller, sandbox_));
    log_ = std::make_shared<OutputLog>(request_.caller, reserved.trail);
    for (const std::string& warning : plan_.warnings) reporter_.Tell("warning: " + warning);
    return absl::OkStatus();
  }

  absl::StatusOr<RunResult> Supervise(AgentClient& agent, Cgroup& cgroup) {
    Policy& policy = request_.policy;
    EventSource* source = tier_->event_source();
    ASSIGN_OR_RETURN(stdio_, Stdio::Plan(request_.descriptors, source != nullptr, reporter_));
    {
      const ServedRights served;
      origins_.emplace(request_.caller, policy, plan_.mounts, reporter_);
    }
    ASSIGN_OR_RETURN(init_pid_, init_.AwaitReady());
    RETURN_IF_ERROR(tier_->Locate(init_pid_, cgroup));
    RETURN_IF_ERROR(cgroup.Limit(tier_->HostLimits(policy.limits), HostOomKill()));
    ASSIGN_OR_RETURN(
        const ArmRequest::Reply armed,
        agent.Call(ArmRequest{source != nullptr, policy.host_ports, stdio_->relay_pipe()}));
    ASSIGN_OR_RETURN(sensor_, SandboxStateMap::Create(agent.TakeFds(), armed.slot));
    ASSIGN_OR_RETURN(auto evaluator,
                     source != nullptr
                         ? UserspaceEvaluator::Create(policy, request_.anchors, sensor_.state())
                         : std::unique_ptr<UserspaceEvaluator>());
    RETURN_IF_ERROR(WatchDisk(cgroup));
    RETURN_IF_ERROR(InheritMarks(agent));
    const auto explain = [this](const std::string& program, int error) {
      const ServedRights served;
      return ExplainExecFailure(request_.caller, plan_.mounts, program, error);
    };
    ASSIGN_OR_RETURN(std::unique_ptr<Watchdog> watchdog, StartWatchdog(cgroup));
    Network& network = *plan_.network;
    ASSIGN_OR_RETURN(supervisor_,
                     Supervisor::Create({request_.caller,
                                         policy,
                                         *tier_,
                                         inherited_,
                                         cgroup,
                                         *private_folders_,
                                         sensor_,
                                         init_,
                                         agent,
                                         *trail_,
                                         *stdio_,
                                         reporter_,
                                         network,
                                         forwarder_,
                                         source,
                                         std::move(evaluator),
                                         disk_.get(),
                                         std::move(watchdog),
                                         plan_.denials,
                                         {std::move(listener_), plan_.workload, plan_.mounts, *log_,
                                          request_.detachment, tier_->RunsCommands(), explain,
                                          [this] { return Marks(); },
                                          std::bind_front(&Workspace::NoteProcesses, &workspace_)},
                                         std::move(owner_)}));
    RETURN_IF_ERROR(network.Start(supervisor_->loop(), agent, *tier_, armed.slot));
    if (!request_.name.empty()) RETURN_IF_ERROR(network.AdmitPeers(sandbox_));
    RETURN_IF_ERROR(origins_->Start(*tier_, cgroup, sensor_, supervisor_->loop()));
    {
      const ServedRights served;
      RETURN_IF_ERROR(workspace_.Begin(*trail_, supervisor_->loop()));
    }
    if (request_.detachment != nullptr) RETURN_IF_ERROR(request_.detachment->Keep(log_));
    WorkloadSpec main = plan_.workload;
    stdio_->Describe(main.settings);
    RETURN_IF_ERROR(init_.Start(kMainCommand, main, stdio_->WorkloadFds()));
    RETURN_IF_ERROR(stdio_->Start());
    RunResult result = supervisor_->Run();
    result.AddFailure(tier_->Finish(result));
    if (!request_.step.on_end) return result;
    const ServedRights served;
    result.AddFailure(request_.step.on_end(Marks(), result));
    return result;
  }

  std::vector<std::string> Marks() const {
    const auto marks = NamesOfBits(sensor_.state().binding.marks, mark_names_);
    return {marks.begin(), marks.end()};
  }

  absl::Status InheritMarks(AgentClient& agent) const {
    uint64_t marks = 0;
    for (size_t bit = 0; bit < mark_names_.size(); ++bit) {
      if (std::ranges::count(request_.step.marks, mark_names_[bit]) > 0) marks |= 1ULL << bit;
    }
    if (marks == 0) return absl::OkStatus();
    AddMarks(sensor_.state(), marks);
    return agent.Call(ForwardedEvents{.marks = marks, .why = "an input of this step has it"})
        .status();
  }

  absl::Status WatchDisk(const Cgroup& cgroup) {
    const std::optional<int64_t> limit = request_.policy.limits.disk;
    if (!limit) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Fd root, tier_->OpenRoot());
    const ActingUser acting(plan_.mounts);
    ASSIGN_OR_RETURN(disk_, DiskWatch::Start(plan_.mounts, cgroup, root, *limit));
    plan_.workload.settings.largest_file = disk_->largest_file();
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Watchdog>> StartWatchdog(const Cgroup& cgroup) const {
    const ActingUser acting(plan_.mounts);
    std::unique_ptr<FenceWatch> watch;
    if (std::vector<Fence> fences = FencesThatTheHostCanRemove(plan_.mounts); !fences.empty()) {
      ASSIGN_OR_RETURN(std::optional<MountedRoot> root, tier_->FindFences(cgroup));
      if (root) {
        ASSIGN_OR_RETURN(watch, FenceWatch::Create(std::move(fences), *std::move(root)));
      }
    }
    return Watchdog::Start({request_.policy.limits, cgroup,
                            Freezer(cgroup.path(), sensor_.state().freeze_reasons), disk_.get(),
                            std::move(watch), tier_->event_source() != nullptr,
                            tier_->HoldsUnsavedChanges()});
  }

  void FinishTrail(AgentClient& agent, RunResult& result) const {
    absl::StatusOr<RunResult> finished = agent.Call(FinishRequest{result});
    if (absl::IsUnavailable(finished.status()) && agent.Rejoin(request_.caller.state, *trail_).ok())
      finished = agent.Call(FinishRequest{result});
    if (!finished.ok())
      return result.AddFailure(Error("the trail is not finished: ", finished.status().message()));
    const bool had_error = result.error.has_value();
    result = *std::move(finished);
    if (!had_error && result.error) result.AddFailure(Error(*result.error));
  }

  // A runtime cannot lose one of its own processes and go on.
  OomKill HostOomKill() const {
    return tier_->event_source() != nullptr ? OomKill::kSandbox : request_.policy.oom_kill;
  }

  absl::Status FinishWorkspace(RunResult& result) {
    const ServedRights served;
    const ActingUser acting(plan_.mounts);
    return workspace_.Finish(result);
  }

  // A run that was told to end does not wait long for a reader.
  void FinishOutput(RunResult& result) const {
    UnblockEndingSignals();
    const bool hurried =
        result.reason == EndReason::kTimeout || result.reason == EndReason::kOperator;
    // A rule or a limit may have killed a full-screen program even though the command went on.
    const bool interrupted = result.status != 0 || result.limits_hit ||
                             !result.violations.value_or(Json::object()).empty();
    result.AddFailure(stdio_->Finish(
        hurried ? absl::Now() + absl::Seconds(2) : absl::InfiniteFuture(), interrupted));
  }

  LaunchRequest request_;
  const Inherited inherited_;
  const std::string token_ = NewRunToken();
  const std::string sandbox_;
  Reporter reporter_;
  Workspace workspace_;
  std::vector<std::string> mark_names_;  // by bit
  std::optional<std::string> trail_;
  std::optional<AgentClient> agent_;
  std::vector<Fd> lease_;
  Fd owner_;
  Fd listener_;
  std::shared_ptr<OutputLog> log_;
  // Before the cgroup, so that the sensor's hooks outlast the processes.
  SandboxStateMap sensor_;
  std::unique_ptr<Stdio> stdio_;
  EventForwarder forwarder_{
      [this](const ForwardedEvents& events) { return agent_->Call(events).status(); }};
  const std::unique_ptr<Tier> tier_ = MakeTier(request_.policy.tier);
  RunPlan plan_{request_, *tier_, workspace_, reporter_};
  std::optional<PrivateFolders> private_folders_;
  std::optional<Cgroup> cgroup_;
  InitLink init_;
  pid_t init_pid_ = 0;
  std::optional<RunOrigins> origins_;
  std::unique_ptr<DiskWatch> disk_;
  std::unique_ptr<Supervisor> supervisor_;
};

}  // namespace

RunResult Launch(LaunchRequest request) {
  const absl::StatusOr<Inherited> inherited = ReadInherited(request.caller.process);
  if (!inherited.ok()) return FailedStart(inherited.status());
  // It stops only once it has frozen the sandbox; and a reader that leaves must not end it.
  for (const int signal : {SIGPIPE, SIGTSTP, SIGTTIN, SIGTTOU}) std::signal(signal, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  if (inherited->Ignores(SIGHUP)) std::signal(SIGHUP, SIG_IGN);
  // Each command of `picket exec` takes a few descriptors. The workload has the caller's limit.
  const rlim_t most_files = inherited->limits[RLIMIT_NOFILE].rlim_max;
  const rlimit files{most_files, most_files};
  setrlimit(RLIMIT_NOFILE, &files);
  // Each part that handles the caller's paths goes back to ServedRights.
  const RootRights root;
  return Launcher(std::move(request), *inherited).Run();
}

RunResult FailedStart(const absl::Status& error) {
  return RunResult::Failure(error.message(), ExitStatusOf(error).value_or(kStatusCannotStart));
}

Json DescribeResult(const RunResult& result) {
  Json described = {{"sandbox", nullptr},           {"status", nullptr}, {"reason", nullptr},
                    {"violations", Json::object()}, {"lost", 0},         {"trail", nullptr}};
  described.update(ToJson(result));
  return described;
}

}  // namespace picket
