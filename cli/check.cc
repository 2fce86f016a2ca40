#include "agent/api/client.h"
#include "agent/api/config.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "gateway/plan.h"
#include "policy/compile/compile.h"
#include "policy/compile/pod.h"
#include "policy/compile/prepare.h"
#include "policy/compile/rule_checks.h"
#include "policy/compile/strength.h"
#include "policy/describe.h"
#include "policy/evaluate/examples.h"
#include "policy/parse/load.h"
#include "policy/parse/rule.h"
#include "policy/parse/settings.h"
#include "sandbox-launcher/mounts/fence_plan.h"
#include "sandbox-launcher/mounts/mount_plan.h"
#include "sandbox-launcher/seccomp.h"
#include "sandbox-launcher/tiers/tier.h"
#include "sensor/hook_set.h"
#include "sensor/sensor_objects.h"

namespace picket {

namespace {

struct Examination {
  Policy policy;
  std::vector<std::string> warnings;
  std::vector<std::string> errors;
  size_t examples = 0;
  size_t failed_examples = 0;
};

// Only root can try them. Anyone else goes by the last agent's choice, or assumes the weaker set.
HookSet HooksOfHost(const StateFolder& state) {
  if (geteuid() != 0) return SensorObjects::NotedHooks(state).value_or(HookSet::kTracepoints);
  if (const absl::StatusOr<AgentClient> agent = AgentClient::Connect(state); agent.ok())
    return agent->hooks();
  return ChooseHooks(LoadAgentConfig(state, "").value_or(AgentConfig()).hooks)
      .value_or(HookSet::kTracepoints);
}

// Everything that `run` would do with the policy, and its examples.
absl::Status Examine(const std::string& source, const std::optional<TierName>& tier, HookSet hooks,
                     const Caller& caller, Examination& found) {
  ASSIGN_OR_RETURN(Policy policy, LoadPolicy({source}));
  if (tier) policy.tier = *tier;
  const bool pod = tier ? tier == TierName::kPod : policy.select.has_value();
  if (policy.select && !pod) return Error(source, " has select, so it is for the pod tier alone");
  RETURN_IF_ERROR(CheckTier(policy));
  const Anchors anchors = ChooseAnchors(caller, "").value_or(Anchors{"/workspace", "/home/picket"});
  const auto adapt = [pod](Policy& own) {
    return pod ? AdaptToPod(own) : MakeTier(own.tier)->Adapt(own);
  };
  RETURN_IF_ERROR(
      PreparePolicy({.hooks = hooks, .anchors = anchors, .adapt = adapt}, policy).status());
  // A policy may be meant for another host, which has its mounts.
  if (const auto mounts = ListMounts(caller, anchors, policy); mounts.ok() && !pod)
    PlanFences(*mounts, anchors, policy);
  RETURN_IF_ERROR(CompileForGateway(policy, 0).status());
  if (!pod) RETURN_IF_ERROR(BuildSeccompFilter(policy, true).status());
  ASSIGN_OR_RETURN(ExampleResults results, RunExamples(policy, anchors));
  found.examples = results.run;
  found.failed_examples = results.failures.size();
  found.errors = std::move(results.failures);
  const absl::StatusOr<std::vector<std::string>> warnings = CheckStrengths(policy);
  found.warnings = warnings.value_or(std::vector<std::string>());
  for (const std::string& fault : FindDeadConditions(policy)) {
    std::erase(found.warnings, fault);
    found.errors.push_back(fault);
  }
  std::ranges::copy(FindLoopholes(policy, anchors), std::back_inserter(found.warnings));
  std::ranges::copy(FindWeakPackRules(policy), std::back_inserter(found.warnings));
  if (pod && !policy.select)
    found.warnings.push_back(source +
                             " has no select, so it applies only where another policy extends it");
  if (!warnings.ok()) found.errors.emplace_back(warnings.status().message());
  found.policy = std::move(policy);
  return absl::OkStatus();
}

void PrintTable(const std::string& source, const Examination& found) {
  if (found.policy.rules.empty() && !found.errors.empty()) return;
  std::vector<std::vector<std::string>> rows = {{"RULE", "ON", "ACTION", "STRENGTH"}};
  for (const Rule& rule : found.policy.rules) {
    rows.push_back(
        {rule.id, NameIn(kKindNames, rule.kind),
         NameIn(kActionNames, rule.action) + (rule.mode == Mode::kAudit ? " (audit)" : ""),
         EffectOf(rule, found.policy).ToString()});
  }
  Print(absl::StrCat(
      Table(rows), Printable(source), ": ", Counted(found.policy.rules.size(), "rule"), " on the ",
      NameIn(kTierNames, found.policy.tier), " tier with ",
      NameIn(kSensorNames, found.policy.hooks), "; ", found.examples - found.failed_examples,
      " of ", Counted(found.examples, "example"), " pass\n"));
}

}  // namespace

int CheckCommand(const Invocation& invocation) {
  std::vector<std::string> sources;
  std::string tier_name;
  std::string hooks_name;
  bool json = false;
  absl::Status parsed =
      Options("check",
              "Validate each policy, run its rules' examples, and print each rule's strength.")
          .Value("--tier", tier_name, "TIER", "One of run's, or pod; default: the policy's own")
          .Value("--hooks", hooks_name, "SET", "lsm, fmod_ret or tracepoints; default: this host's")
          .Flag("--json", json, "One JSON object for each policy")
          .Arguments("POLICY", sources, "A file, or picket:NAME")
          .Parse(invocation);
  std::optional<TierName> tier;
  if (tier_name == NameIn(kTierNames, TierName::kPod)) {
    tier = TierName::kPod;
  } else if (Policy chosen; parsed.ok() && !tier_name.empty()) {
    parsed = SetTier({tier_name, {std::make_shared<std::string>("--tier")}}, chosen);
    tier = chosen.tier;
  }
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);

  const absl::StatusOr<size_t> named =
      AsYaml({hooks_name, {std::make_shared<std::string>("--hooks")}})
          .Choice("set of hooks", kHookSetNames);
  if (!hooks_name.empty() && !named.ok()) return Fail(named.status(), kExitMisuse);
  const HookSet hooks =
      named.ok() ? static_cast<HookSet>(*named) : HooksOfHost(invocation.caller.state);
  int status = 0;
  for (const std::string& source : sources) {
    Examination found;
    if (const absl::Status valid = Examine(source, tier, hooks, invocation.caller, found);
        !valid.ok())
      found.errors = {std::string(valid.message())};
    if (json) {
      Print(ToLine({{"policy", source},
                    {"ok", found.errors.empty()},
                    {"errors", found.errors},
                    {"warnings", found.warnings},
                    {"examples", found.examples},
                    {"sensor",
                     NameIn(kSensorNames, found.policy.rules.empty() ? hooks : found.policy.hooks)},
                    {"strengths", DescribeStrengths(found.policy)}}) +
            "\n");
    } else {
      PrintTable(source, found);
    }
    for (const std::string& warning : found.warnings) Fail(Error("warning: ", warning), 0);
    for (const std::string& error : found.errors) status = Fail(Error(error), kExitFinding);
  }
  return status;
}

}  // namespace picket
