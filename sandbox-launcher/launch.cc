#include "sandbox-launcher/launch.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#include <csignal>

#include "absl/time/clock.h"
#include "agent/api/client.h"
#include "agent/api/config.h"
#include "agent/api/reservation.h"
#include "base/bit_names.h"
#include "base/child.h"
#include "base/text.h"
#include "control/cgroup.h"
#include "policy/compile/compile.h"
#include "policy/compile/egress_rules.h"
#include "policy/compile/floor.h"
#include "policy/compile/links.h"
#include "policy/compile/strength.h"
#include "policy/describe.h"
#include "policy/evaluate/user_rules.h"
#include "policy/parse/settings.h"
#include "policy/parse/values.h"
#include "sandbox-launcher/environment.h"
#include "sandbox-launcher/images/image.h"
#include "sandbox-launcher/init/init_link.h"
#include "sandbox-launcher/mounts/fence_plan.h"
#include "sandbox-launcher/mounts/mount_plan.h"
#include "sandbox-launcher/network/credentials.h"
#include "sandbox-launcher/seccomp.h"
#include "sandbox-launcher/supervisor/reporter.h"
#include "sandbox-launcher/supervisor/stdio.h"
#include "sandbox-launcher/supervisor/supervisor.h"
#include "sandbox-launcher/tiers/escape_rules.h"
#include "sandbox-launcher/tiers/tier.h"
#include "sensor/sandbox_state_map.h"

namespace picket {

namespace {

constexpr int64_t kDefaultPids = 4096;

void ApplyDefaultLimits(Limits& limits) {
  struct sysinfo machine{};
  sysinfo(&machine);
  if (!limits.memory) limits.memory = static_cast<int64_t>(machine.totalram * machine.mem_unit / 2);
  if (!limits.pids) limits.pids = kDefaultPids;
}

absl::Status AddStep(const StepOptions& step, Policy& policy, MountPlan& view) {
  for (const auto& [source, path, writable] : step.folders) {
    ASSIGN_OR_RETURN(Fd tree, CloneFor(view, source, writable));
    mount_attr sealed{.attr_set = writable ? uint64_t{0} : MOUNT_ATTR_NOEXEC};
    RETURN_IF_ERROR(Check(mount_setattr(tree.get(), "", AT_EMPTY_PATH, &sealed, sizeof(sealed)),
                          "cannot restrict ", path));
    view.Add({PlannedMount::Type::kOwn, path, writable, std::move(tree)});
  }
  // A mark that no rule of this step names must still pass through it, and so needs a bit.
  Rule carrier{.id = "picket:inherited-marks",
               .built_in = true,
               .kind = PK_DNS,
               .except = {ClauseOf(Field::kHost, {"*"})},
               .action = PK_RECORD};
  std::ranges::copy_if(step.marks, std::back_inserter(carrier.marks),
                       [](const std::string& mark) { return IsIdentifier(mark); });
  if (!carrier.marks.empty()) policy.rules.push_back(std::move(carrier));
  return absl::OkStatus();
}

Json Failure(const absl::Status& error) {
  return {{"status", ExitStatusOf(error).value_or(kStatusCannotStart)},
          {"reason", "supervisor"},
          {"error", std::string(error.message())}};
}

Json Result(const Json& sandbox, const Json& trail, const Json& end) {
  Json result = {{"sandbox", sandbox},           {"status", nullptr}, {"reason", nullptr},
                 {"violations", Json::object()}, {"lost", 0},         {"trail", trail}};
  result.update(end);
  return result;
}

class Launcher {
 public:
  explicit Launcher(LaunchRequest request)
      : request_(std::move(request)),
        sandbox_(request_.name.empty() ? token_ : request_.name),
        reporter_(request_.policy, sandbox_, request_.quiet),
        workspace_(request_.caller, request_.workspace, sandbox_, reporter_) {}

  Json Run() {
    const absl::StatusOr<Json> ran = Start();
    Json end = ran.ok() ? *ran : Failure(ran.status());
    if (cgroup_) {
      if (const absl::Status removed = cgroup_->Remove(); !removed.ok())
        end.emplace("error", std::string(removed.message()));
    }
    if (agent_ && trail_.is_string()) FinishTrail(*agent_, end);
    if (init_pid_ > 0) waitpid(init_pid_, nullptr, WNOHANG);
    if (stdio_ && ran.ok()) FinishOutput(end);
    if (const absl::Status finished = workspace_.Finish(end); !finished.ok())
      AddFailure(finished, end);
    reporter_.Summarize(end);
    return Result(sandbox_, trail_, end);
  }

 private:
  // A run that was told to end does not wait long for a reader.
  void FinishOutput(Json& end) const {
    UnblockSignals();
    const bool hurried = TextOf(end, "reason") == "timeout" || TextOf(end, "reason") == "operator";
    const absl::Status relayed =
        stdio_->Finish(hurried ? absl::Now() + absl::Seconds(2) : absl::InfiniteFuture());
    if (!relayed.ok()) AddFailure(relayed, end);
  }

  // There is nothing left to supervise, and a stalled reader must not make this process deaf.
  static void UnblockSignals() {
    sigset_t ending;
    sigemptyset(&ending);
    for (const int signal : {SIGINT, SIGTERM}) sigaddset(&ending, signal);
    const timespec now{};
    while (sigtimedwait(&ending, nullptr, &now) > 0) {
    }
    pthread_sigmask(SIG_UNBLOCK, &ending, nullptr);
  }

  // Whatever can be found wrong without starting a sandbox is found first.
  absl::StatusOr<Json> Start() {
    Policy& policy = request_.policy;
    const Caller& caller = request_.caller;
    if (policy.select)
      return Error("a policy with select is for the agent to put on pods, not for run");
    RETURN_IF_ERROR(caller.state.Prepare());
    ASSIGN_OR_RETURN(AgentClient connected, AgentClient::ConnectOrStart(caller.state));
    AgentClient& agent = agent_.emplace(std::move(connected));
    ASSIGN_OR_RETURN(const AgentConfig node, LoadAgentConfig(caller.state, agent.config()));
    std::vector<std::string> warnings = ApplyFloor(node.policy, policy);
    policy.hooks = agent.hooks();
    RETURN_IF_ERROR(CheckTier(policy));
    RETURN_IF_ERROR(tier_->Adapt(policy));
    RETURN_IF_ERROR(tier_->CheckAvailable(caller));
    ApplyDefaultLimits(policy.limits);
    if (policy.image) {
      ASSIGN_OR_RETURN(
          image_, policy.image->where.Place(ObtainImage(policy.image->text, caller, reporter_)));
    }
    const std::string image_root = image_ ? image_->root : "";
    RETURN_IF_ERROR(ResolveLinks(policy, request_.anchors, image_root));
    ASSIGN_OR_RETURN(CgroupLayout layout, FindCgroupLayout());
    ASSIGN_OR_RETURN(view_, PlanMounts(caller, request_.anchors, policy, sandbox_, image_root,
                                       request_.step.user));
    RETURN_IF_ERROR(workspace_.AddMounts(policy, view_));
    RETURN_IF_ERROR(AddStep(request_.step, policy, view_));
    view_.fences = PlanFences(view_.mounts, request_.anchors, policy);
    RETURN_IF_ERROR(workspace_.AddGuards(policy, view_));
    AddPolicyFileRule(view_, policy);
    ASSIGN_OR_RETURN(const std::vector<std::string> weaknesses, ReviewStrengths(policy));
    warnings.insert(warnings.end(), weaknesses.begin(), weaknesses.end());
    workload_ = {request_.anchors.workspace, request_.command};
    workload_.settings = {.uid = view_.uid, .gid = view_.gid};
    RETURN_IF_ERROR(tier_->Prepare({caller, policy, view_, workload_, reporter_, image_}));
    const std::vector<Rule> rules = tier_->SensorRules(policy);
    ASSIGN_OR_RETURN(Tables tables, Compile(rules));
    // A runtime's tables lack the workload's rules, and so their marks.
    if (std::ranges::any_of(policy.rules, &Rule::of_runtime)) {
      ASSIGN_OR_RETURN(Tables all, Compile(RulesInForce(policy)));
      tables.marks = std::move(all.marks);
    }
    mark_names_ = tables.marks;
    RETURN_IF_ERROR(UserRules::Create(policy.rules, request_.anchors).status());
    RETURN_IF_ERROR(PlanNetwork(workload_));
    ASSIGN_OR_RETURN(workload_.filter, BuildSeccompFilter(policy, view_.maps_owner));
    Cgroup& cgroup = cgroup_.emplace(std::move(layout), "picket-" + token_);
    // The agent learns of the cgroups before they exist, so that it can sweep them whenever this
    // process dies. It starts the trail while the sandbox is being built.
    RETURN_IF_ERROR(agent.Send(Reservation(rules, std::move(tables), cgroup)));
    const absl::Status created = cgroup.Create(policy.limits);
    absl::StatusOr<InitLink> init =
        created.ok() ? InitLink::Spawn(*tier_, view_, cgroup, caller.state.stage()) : created;
    ASSIGN_OR_RETURN(const Json reserved, agent.AwaitReply());
    trail_ = TextOf(reserved, "trail");
    lease_ = agent.TakeFds();
    RETURN_IF_ERROR(init.status());
    init_ = *std::move(init);
    for (const std::string& warning : warnings) reporter_.Tell("warning: " + warning);
    return Supervise(agent, cgroup, workload_);
  }

  // The workload's environment comes of this too, since it has the stand-ins.
  absl::Status PlanNetwork(WorkloadSpec& workload) {
    const Caller& caller = request_.caller;
    std::vector<EnvRequest> variables = request_.policy.env;
    GatewayPlan plan;
    RETURN_IF_ERROR(PlanSecrets(caller, view_, request_.policy, plan, variables));
    RETURN_IF_ERROR(PlanTrust(caller, request_.policy, plan, view_, variables));
    workload.environment = WorkloadEnvironment(
        caller, view_, image_ ? image_->environment : std::vector<std::string>(), variables);
    RETURN_IF_ERROR(CheckSecretsAbsent(plan, workload.arguments, "the command"));
    RETURN_IF_ERROR(CheckSecretsAbsent(plan, workload.environment, "a variable for the workload"));
    for (const auto& [key, value] : request_.labels)
      RETURN_IF_ERROR(CheckSecretsAbsent(plan, {value}, "a label"));
    ASSIGN_OR_RETURN(network_, Network::Plan(caller, request_.policy, request_.network,
                                             std::move(plan), reporter_));
    return absl::OkStatus();
  }

  Json Reservation(const std::vector<Rule>& rules, Tables tables, const Cgroup& cgroup) const {
    const Caller& caller = request_.caller;
    Json start = {{"tier", NameIn(kTierNames, request_.policy.tier)},
                  {"command", request_.command},
                  {"caller", {{"uid", caller.uid}, {"gid", caller.gid}, {"name", caller.name}}},
                  {"user", view_.inner_root ? "root" : view_.user},
                  {"labels", request_.labels},
                  {"workspace", request_.anchors.workspace},
                  {"home", request_.anchors.home},
                  {"sensor", NameIn(kSensorNames, request_.policy.hooks)},
                  {"picket", PICKET_VERSION},
                  {"policy", Describe(request_.policy)},
                  {"strengths", DescribeStrengths(request_.policy)}};
    Json reservation = {{"op", "reserve"},       {"sandbox", sandbox_},
                        {"run", token_},         {"cgroups", cgroup.AllPaths()},
                        {"marks", tables.marks}, {"tables", Json::binary(std::move(tables.bytes))}};
    reservation["hooks"] = agent_->hooks();
    start.update(tier_->Describe());
    start.update(request_.step.start);
    if (request_.workspace.keep) start["keep"] = true;
    if (request_.workspace.ssh_agent) start["ssh_agent"] = true;
    if (image_) start["image"] = image_->Describe();
    if (Json network = request_.network.Describe(); !network.empty())
      start["network"] = std::move(network);
    if (!request_.policy.host_ports.empty())
      start["network"]["host_ports"] = request_.policy.host_ports;
    reservation["start"] = std::move(start);
    reservation["rules"] = DescribeActions(rules);
    return reservation;
  }

  absl::StatusOr<Json> Supervise(AgentClient& agent, Cgroup& cgroup, WorkloadSpec& workload) {
    EventSource* event_source = tier_->event_source();
    ASSIGN_OR_RETURN(stdio_, Stdio::Plan(event_source != nullptr));
    ASSIGN_OR_RETURN(init_pid_, init_.AwaitReady());
    RETURN_IF_ERROR(tier_->Locate(init_pid_, cgroup));
    RETURN_IF_ERROR(cgroup.Limit(tier_->HostLimits(request_.policy.limits)));
    ASSIGN_OR_RETURN(const Json armed, agent.Call({{"op", "arm"},
                                                   {"runtime", event_source != nullptr},
                                                   {"host_ports", request_.policy.host_ports},
                                                   {"relay_pipe", stdio_->relay_pipe()}}));
    ASSIGN_OR_RETURN(kernel_, SandboxStateMap::Create(agent.TakeFds(), NumberOf(armed, "slot")));
    if (event_source != nullptr) {
      const auto tell = [&agent](const Json& note) { return agent.Call(note).status(); };
      ASSIGN_OR_RETURN(
          docket_, UserspaceEvaluator::Create(request_.policy, request_.anchors, tell, kernel_));
    }
    RETURN_IF_ERROR(WatchDisk(cgroup));
    RETURN_IF_ERROR(InheritMarks(agent));
    const auto rejoin = [this, &agent]() -> absl::Status {
      ASSIGN_OR_RETURN(const bool judged,
                       agent.Rejoin(request_.caller.state, trail_.get<std::string>()));
      return judged ? absl::OkStatus() : Error("the new agent did not find the sandbox's sensor");
    };
    const auto explain = [this](int error) {
      return ExplainExecFailure(request_.caller, view_, request_.command[0], error);
    };
    ASSIGN_OR_RETURN(std::unique_ptr<Watchdog> watchdog, StartWatchdog(cgroup));
    ASSIGN_OR_RETURN(supervisor_,
                     Supervisor::Create({request_.policy, cgroup, kernel_, init_, agent, *stdio_,
                                         reporter_, *network_, event_source, docket_.get(),
                                         disk_.get(), std::move(watchdog), rejoin,
                                         request_.caller.elevated_from.get(), explain}));
    RETURN_IF_ERROR(network_->Start(supervisor_->loop(), agent, *tier_, NumberOf(armed, "slot")));
    if (!request_.name.empty()) RETURN_IF_ERROR(network_->AdmitPeers(sandbox_));
    RETURN_IF_ERROR(workspace_.Begin(trail_.get<std::string>()));
    RETURN_IF_ERROR(init_.StartWorkload(workload, *stdio_));
    RETURN_IF_ERROR(stdio_->Start());
    Json end = supervisor_->Run();
    if (const absl::Status finished = tier_->Finish(end); !finished.ok()) AddFailure(finished, end);
    if (!request_.step.on_end) return end;
    const auto marks = NamesOfBits(kernel_.state().binding.marks, mark_names_);
    if (const absl::Status ended = request_.step.on_end({marks.begin(), marks.end()}, end);
        !ended.ok())
      AddFailure(ended, end);
    return end;
  }

  absl::Status InheritMarks(AgentClient& agent) const {
    uint64_t marks = 0;
    for (size_t bit = 0; bit < mark_names_.size(); ++bit) {
      if (std::ranges::count(request_.step.marks, mark_names_[bit]) > 0) marks |= 1ULL << bit;
    }
    if (marks == 0) return absl::OkStatus();
    kernel_.AddMarks(marks);
    return agent
        .Call({{"op", "testimony"},
               {"events", Json::binary({})},
               {"marks", marks},
               {"why", "an input of this step has it"}})
        .status();
  }

  absl::Status WatchDisk(const Cgroup& cgroup) {
    const std::optional<int64_t> limit = request_.policy.limits.disk;
    if (!limit) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Fd root, tier_->OpenRoot());
    ASSIGN_OR_RETURN(disk_, DiskWatch::Start(view_, cgroup, root, *limit));
    workload_.settings.largest_file = disk_->largest_file();
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Watchdog>> StartWatchdog(const Cgroup& cgroup) const {
    std::unique_ptr<FenceWatch> watch;
    if (std::vector<Fence> fences = FencesThatTheHostCanRemove(view_); !fences.empty()) {
      ASSIGN_OR_RETURN(std::optional<MountedRoot> root, tier_->FindFences(cgroup));
      if (root) {
        ASSIGN_OR_RETURN(watch, FenceWatch::Create(std::move(fences), *std::move(root)));
      }
    }
    return Watchdog::Start({request_.policy.limits, cgroup, kernel_.FreezerOf(cgroup.path()),
                            disk_.get(), std::move(watch), tier_->event_source() != nullptr,
                            tier_->HoldsUnsavedChanges()});
  }

  void FinishTrail(AgentClient& agent, Json& end) const {
    const Json request = {{"op", "finish"}, {"end", end}};
    absl::StatusOr<Json> finished = agent.Call(request);
    if (absl::IsUnavailable(finished.status()) &&
        agent.Rejoin(request_.caller.state, trail_.get<std::string>()).ok())
      finished = agent.Call(request);
    if (finished.ok()) {
      const bool had_error = end.contains("error");
      end = *std::move(finished);
      if (!had_error && end.contains("error")) AddFailure(Error(TextOf(end, "error")), end);
    } else {
      AddFailure(Error("the trail is not finished: ", finished.status().message()), end);
    }
  }

  LaunchRequest request_;
  const std::string token_ = NewRunToken();
  const std::string sandbox_;
  Reporter reporter_;
  Workspace workspace_;
  std::vector<std::string> mark_names_;  // by bit
  Json trail_;
  std::optional<Image> image_;
  MountPlan view_;
  WorkloadSpec workload_;
  std::optional<AgentClient> agent_;
  std::vector<Fd> lease_;
  // Before the cgroup, so that the hooks outlast the processes.
  SandboxStateMap kernel_;
  std::unique_ptr<Stdio> stdio_;
  std::unique_ptr<UserspaceEvaluator> docket_;
  const std::unique_ptr<Tier> tier_ = MakeTier(request_.policy.tier);
  std::optional<Cgroup> cgroup_;
  InitLink init_;
  pid_t init_pid_ = 0;
  std::unique_ptr<Network> network_;
  std::unique_ptr<DiskWatch> disk_;
  std::unique_ptr<Supervisor> supervisor_;
};

}  // namespace

Json Launch(LaunchRequest request) {
  // A stopped supervisor would relay nothing; and a reader that leaves must not end it.
  for (const int signal : {SIGPIPE, SIGTSTP, SIGTTIN, SIGTTOU}) std::signal(signal, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  return Launcher(std::move(request)).Run();
}

void AddFailure(const absl::Status& error, Json& result) {
  result.emplace("error", std::string(error.message()));
  if (NumberOf(result, "status") == 0) result["status"] = kStatusCannotStart;
}

Json FailedStart(const absl::Status& error) { return Result(nullptr, nullptr, Failure(error)); }

}  // namespace picket
