#include "audit/analysis/user_rule_evaluator.h"

#include <string>
#include <vector>

namespace picket {

Anchors AnchorsOf(const StartRecord& start) { return {start.workspace, start.home}; }

absl::StatusOr<UserRuleEvaluator> UserRuleEvaluator::Create(const std::vector<Rule>& rules,
                                                            const StartRecord& start) {
  UserRuleEvaluator evaluator;
  ASSIGN_OR_RETURN(evaluator.rules_, UserRules::Create(rules, AnchorsOf(start)));
  evaluator.user_ = start.user;
  evaluator.image_ =
      start.pod ? start.pod->image : TextOf(FieldOf(start.policy, "sandbox"), "image");
  return evaluator;
}

std::vector<size_t> UserRuleEvaluator::Judge(const RecordedEvent& recorded,
                                             const ProcessTable::Image& process,
                                             const std::vector<std::string>& marks) {
  if (!recorded.IsJudged() || !Has(recorded.event.kind)) return {};
  Event event = recorded.event;
  event.lineage = nullptr;
  event.ancestors = process.Ancestors();
  return rules_->Judge(
      event,
      {process.command_line(), process.parent ? process.parent->command_line() : "",
       process.command ? process.command->cwd() : absl::string_view(), user_, recorded.inbound,
       marks, image_, process.command ? &process.command->traits() : nullptr});
}

}  // namespace picket
