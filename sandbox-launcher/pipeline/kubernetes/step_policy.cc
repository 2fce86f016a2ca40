#include "sandbox-launcher/pipeline/kubernetes/step_policy.h"

#include "base/text.h"
#include "policy/compile/compile.h"
#include "policy/compile/egress_rules.h"
#include "policy/compile/pod.h"
#include "policy/compile/strength.h"
#include "policy/describe.h"
#include "policy/parse/load.h"
#include "sandbox-launcher/tiers/escape_rules.h"

namespace picket {

namespace {

// Returns the first setting of a policy's `sandbox` or `limits` that a pod has no means for.
const char* FindSettingBeyondPods(const Policy& policy) {
  const Limits& limits = policy.limits;
  const std::initializer_list<std::pair<const char*, bool>> settings = {
      {"workspace: direct", policy.workspace_mode == WorkspaceMode::kDirect},
      {"mounts", !policy.mounts.empty()},
      {"secrets", !policy.secrets.empty()},
      {"settings", !policy.settings.empty()},
      {"state", !policy.state.empty()},
      {"etc", !policy.etc.empty()},
      {"select", policy.select.has_value()},
      {"undo", policy.undo},
      {"ask", policy.asks},
      {"nested_namespaces", policy.nested_namespaces},
      {"oom_kill", policy.oom_kill != OomKill::kSandbox},
      {"trail.model", policy.model_detail != ModelDetail::kNone},
      {"a port of the host's", !policy.host_ports.empty() || !policy.network.published.empty()},
      {"a resolver or added hosts",
       !policy.network.resolver.empty() || !policy.network.added_hosts.empty()},
      {"limits.cpu_time", limits.cpu_time.has_value()},
      {"limits.pids", limits.pids.has_value()},
      {"limits.disk", limits.disk.has_value()},
      {"limits.upload", limits.upload.has_value()},
      {"limits.idle", limits.idle.has_value()},
      {"limits.tokens", limits.tokens.has_value()}};
  const auto* given = std::ranges::find(settings, true, &std::pair<const char*, bool>::second);
  return given == settings.end() ? nullptr : given->first;
}

// Without `egress`, a step has no network, where a pod has all of it.
absl::StatusOr<Policy> PodPolicyOf(const Step& step) {
  Policy policy{.name = step.policy.name,
                .trail_detail = step.policy.trail_detail,
                .hooks = HookSet::kLsm,
                .egress = step.policy.egress,
                .has_egress = true,
                .rules = step.policy.rules};
  ASSIGN_OR_RETURN(const Policy of_pods, LoadPolicy({"picket:pod"}));
  for (const Rule& rule : of_pods.rules) {
    if (*rule.where.file == "picket:pod") policy.rules.push_back(rule);
  }
  for (Rule& rule : policy.rules) {
    if (rule.kind == PK_EXEC) rule.except.push_back(ClauseOf(Field::kProgram, {kGateProgram}));
  }
  RETURN_IF_ERROR(AdaptToPod(policy));
  return policy;
}

absl::Status FindWhatPodLacks(const Step& step) {
  const Policy& own = step.policy;
  if (own.tier > TierName::kGvisor)
    return Error("Picket cannot see into a pod on the ", NameIn(kTierNames, own.tier), " tier");
  if (const char* setting = FindSettingBeyondPods(own)) return Error("a pod cannot have ", setting);
  if (!own.image) return Error("it has no image; give it one, or pass --image");
  if (own.image->text.starts_with("/"))
    return Error("its image is a file, and a node can only pull one from a registry");
  ASSIGN_OR_RETURN(Policy policy, PodPolicyOf(step));
  if (own.tier == TierName::kGvisor) RETURN_IF_ERROR(AdaptToGvisorPod(policy, own.egress.empty()));
  RETURN_IF_ERROR(CheckStrengths(policy).status());
  return Compile(RulesInForce(policy)).status();
}

}  // namespace

absl::Status CheckStepForPod(const Step& step) {
  const absl::Status lack = FindWhatPodLacks(step);
  return lack.ok() ? absl::OkStatus()
                   : step.where.Error("step ", Quoted(step.name),
                                      " cannot run on Kubernetes: ", lack.message());
}

absl::StatusOr<Json> SpecOfStep(const Step& step, const StepInputs& inputs) {
  ASSIGN_OR_RETURN(const Policy policy, PodPolicyOf(step));
  Json spec = {{"policy", Describe(policy)}, {"inputs", inputs.outputs}, {"marks", inputs.marks}};
  for (const Rule& rule : policy.rules) {
    if (rule.built_in) spec["builtIn"].push_back(rule.id);
  }
  return spec;
}

}  // namespace picket
