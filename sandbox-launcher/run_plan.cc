#include "sandbox-launcher/run_plan.h"

#include <absl/strings/match.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/sysinfo.h>

#include <utility>

#include "agent/api/config.h"
#include "agent/api/reservation.h"
#include "control/cgroup_ceiling.h"
#include "policy/compile/floor.h"
#include "policy/compile/prepare.h"
#include "policy/compile/strength.h"
#include "policy/parse/settings.h"
#include "policy/parse/values.h"
#include "sandbox-launcher/acting_user.h"
#include "sandbox-launcher/caller_files.h"
#include "sandbox-launcher/environment.h"
#include "sandbox-launcher/inherited.h"
#include "sandbox-launcher/init/denial_hook.h"
#include "sandbox-launcher/init/init_image.h"
#include "sandbox-launcher/mounts/fence_plan.h"
#include "sandbox-launcher/network/credentials.h"
#include "sandbox-launcher/network/trust.h"
#include "sandbox-launcher/seccomp.h"
#include "sandbox-launcher/settings/copy.h"
#include "sandbox-launcher/tiers/escape_rules.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

constexpr int64_t kDefaultPids = 4096;

void ApplyDefaultLimits(Limits& limits) {
  struct sysinfo machine{};
  sysinfo(&machine);
  if (!limits.memory) limits.memory = static_cast<int64_t>(machine.totalram * machine.mem_unit / 2);
  if (!limits.pids) limits.pids = kDefaultPids;
}

std::vector<std::string> CallersFolders(const LaunchRequest& request) {
  std::vector<std::string> folders = {request.anchors.workspace};
  for (const MountRequest& mount : request.policy.mounts)
    folders.push_back(ExpandMountPath(mount.path, request.caller, request.anchors));
  return folders;
}

absl::Status AddStep(const StepOptions& step, Policy& policy, MountPlan& mount_plan) {
  for (const auto& [source, path, writable] : step.folders) {
    ASSIGN_OR_RETURN(Fd tree, CloneFor(mount_plan, source, writable));
    const RootRights root;
    mount_attr sealed{.attr_set = writable ? uint64_t{0} : MOUNT_ATTR_NOEXEC};
    RETURN_IF_ERROR(Check(mount_setattr(tree.get(), "", AT_EMPTY_PATH, &sealed, sizeof(sealed)),
                          "cannot restrict ", path));
    mount_plan.Add({PlannedMount::Type::kOwn, path, writable, std::move(tree)});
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

}  // namespace

absl::Status RunPlan::Make(const AgentClient& agent, const std::string& sandbox,
                           const Inherited& inherited) {
  Policy& policy = request_.policy;
  ASSIGN_OR_RETURN(const AgentConfig node, LoadAgentConfig(request_.caller.state, agent.config()));
  const ServedRights served;
  const bool refuses_root = RefusesRoot(CallersFolders(request_));
  {
    const ActingUser acting(request_.caller, refuses_root);
    workspace_.StartReadingGitSettings();
    RETURN_IF_ERROR(PreparePolicy(agent.hooks(), node));
    RETURN_IF_ERROR(PlanFiles(sandbox));
  }
  mounts.refuses_root = refuses_root;
  ASSIGN_OR_RETURN(mounts.init, UnpackInit(request_.caller.state.path()));
  ASSIGN_OR_RETURN(const std::vector<std::string> weaknesses, CheckStrengths(policy));
  warnings.insert(warnings.end(), weaknesses.begin(), weaknesses.end());
  workload = {request_.anchors.workspace, request_.command};
  workload.settings = {.uid = mounts.uid, .gid = mounts.gid, .inherited = inherited};
  if (policy.limits.cpus)
    KeepProcessors(*policy.limits.cpus, workload.settings.inherited.processors);
  RETURN_IF_ERROR(tier_.Prepare({request_.caller, policy, mounts, workload, reporter_, image_}));
  const std::vector<Rule> rules = tier_.SensorRules(policy);
  ASSIGN_OR_RETURN(Tables tables, CompileForSensor(policy, rules, request_.anchors));
  RETURN_IF_ERROR(PlanNetwork());
  ASSIGN_OR_RETURN(workload.filter, BuildSeccompFilter(policy, mounts.maps_owner));
  reservation = {.sandbox = sandbox,
                 .hooks = agent.hooks(),
                 .rules = SummarizeRules(rules),
                 .marks = std::move(tables.marks),
                 .tables = std::move(tables.bytes),
                 .start = DescribeStart()};
  return absl::OkStatus();
}

absl::Status RunPlan::PreparePolicy(HookSet hooks, const AgentConfig& node) {
  const Caller& caller = request_.caller;
  std::vector<std::string> lowered;
  const auto adapt = [&](Policy& policy) {
    RETURN_IF_ERROR(CheckTier(policy));
    const Limits asked = policy.limits;
    RETURN_IF_ERROR(tier_.Adapt(policy));
    ApplyDefaultLimits(policy.limits);
    if (caller.served) {
      const Limits ceiling = CeilingOfCgroup(caller.cgroup);
      LowerLimits(ceiling, "your cgroup", policy.limits);
      Limits own = asked;
      lowered = LowerLimits(ceiling, "your cgroup", own);
    }
    return tier_.CheckAvailable(caller);
  };
  const auto find_root = [&]() -> absl::StatusOr<std::string> {
    const std::optional<Value>& image = request_.policy.image;
    if (!image) return "";
    ASSIGN_OR_RETURN(image_,
                     image->where.Place(ObtainImage(image->text, caller, node.images, reporter_)));
    return image_->root();
  };
  ASSIGN_OR_RETURN(warnings,
                   picket::PreparePolicy({hooks, request_.anchors, &node.policy, adapt, find_root},
                                         request_.policy));
  warnings.insert(warnings.end(), lowered.begin(), lowered.end());
  return absl::OkStatus();
}

absl::Status RunPlan::PlanFiles(const std::string& sandbox) {
  Policy& policy = request_.policy;
  ASSIGN_OR_RETURN(mounts, PlanMounts(request_.caller, request_.anchors, policy, sandbox,
                                      image_ ? image_->root() : "", request_.step.user));
  if (image_) mounts.image_tree = image_->tree.get();
  RETURN_IF_ERROR(workspace_.AddMounts(policy, mounts));
  RETURN_IF_ERROR(AddStep(request_.step, policy, mounts));
  mounts.fences = PlanFences(mounts.mounts, request_.anchors, policy);
  RETURN_IF_ERROR(workspace_.AddGuards(policy, mounts));
  AddPolicyFileRule(mounts, policy);
  AddCallerFiles(request_.caller, mounts);
  policy.env.push_back({kDenialsVariable, kDenialsFile});
  return denials.AddTo(mounts);
}

// It also makes the workload's environment, since that has the secrets' placeholders.
absl::Status RunPlan::PlanNetwork() {
  const Caller& caller = request_.caller;
  std::vector<EnvRequest> variables = request_.policy.env;
  GatewayPlan plan{.hostname = CanonicalHost(mounts.hostname)};
  if (caller.served) {
    // A login's cgroups end at logout. The supervisor's own is in the same slice of that user's.
    const bool outlives_login =
        request_.detachment != nullptr &&
        absl::StrContains(caller.cgroup, absl::StrCat("/user-", caller.uid, ".slice/"));
    plan.owner = {caller.uid, caller.gid, caller.groups, outlives_login ? "" : caller.cgroup};
  }
  RETURN_IF_ERROR(PlanSecrets(caller, mounts, request_.policy, plan, variables));
  RETURN_IF_ERROR(PlanTrust(caller, request_.policy, plan, mounts, variables, warnings));
  workload.environment = WorkloadEnvironment(
      caller, mounts, image_ ? image_->environment : std::vector<std::string>(), variables);
  RETURN_IF_ERROR(CopySettings(
      {caller, request_.policy, plan.secrets, workload.environment, reporter_}, mounts));
  RETURN_IF_ERROR(CheckSecretsAbsent(plan, workload.arguments, "the command"));
  RETURN_IF_ERROR(CheckSecretsAbsent(plan, workload.environment, "a variable for the workload"));
  for (const auto& [key, value] : request_.labels)
    RETURN_IF_ERROR(CheckSecretsAbsent(plan, {value}, "a label"));
  ASSIGN_OR_RETURN(network, Network::Plan(caller, request_.policy, std::move(plan), reporter_));
  return absl::OkStatus();
}

StartRecord RunPlan::DescribeStart() const {
  const Caller& caller = request_.caller;
  StartRecord start{.command = request_.command,
                    .caller = CallerFields{caller.uid, caller.gid, caller.name},
                    .user = mounts.inner_root ? "root" : mounts.user,
                    .labels = request_.labels,
                    .workspace = request_.anchors.workspace,
                    .home = request_.anchors.home,
                    .runtime = tier_.DescribeRuntime(),
                    .inputs = request_.step.inputs};
  DescribePolicy(request_.policy, start);
  // A program that reads the copy may be older than lean trails.
  if (request_.copies_trail && !request_.policy.trail_detail)
    start.detail = NameIn(kTrailDetailNames, TrailDetail::kFull);
  if (caller.served) start.service = true;
  if (request_.policy.keep) start.keep = true;
  if (request_.policy.ssh_agent) start.ssh_agent = true;
  if (image_) start.image = image_->Describe();
  Json ways_out = request_.policy.network.Describe();
  if (!request_.policy.host_ports.empty()) ways_out["host_ports"] = request_.policy.host_ports;
  if (!ways_out.empty()) start.network = std::move(ways_out);
  return start;
}

}  // namespace picket
