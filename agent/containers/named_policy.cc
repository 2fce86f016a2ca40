#include "agent/containers/named_policy.h"

#include "agent/containers/selection.h"
#include "gateway/plan.h"
#include "policy/compile/pod.h"
#include "policy/compile/strength.h"
#include "policy/evaluate/examples.h"

namespace picket {

absl::Status CheckPodPolicy(Policy& policy, const std::vector<std::string>& exempt, HookSet hooks) {
  for (const std::string& space : policy.select.value_or(Selector()).namespaces) {
    if (Selection{.exempt = exempt}.Exempts({space, "*"}))
      return Error(policy.files.empty() ? "" : policy.files[0] + ": ", "it selects ", space,
                   ", which the agent's configuration exempts");
  }
  policy.hooks = hooks;
  RETURN_IF_ERROR(AdaptToPod(policy));
  RETURN_IF_ERROR(CompileForGateway(policy, 0).status());
  RETURN_IF_ERROR(CheckStrengths(policy).status());
  ASSIGN_OR_RETURN(const ExampleResults examples,
                   RunExamples(policy, {"/workspace", "/home/picket"}));
  return examples.failures.empty() ? absl::OkStatus() : Error(examples.failures[0]);
}

}  // namespace picket
