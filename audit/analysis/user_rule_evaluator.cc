#include "audit/analysis/user_rule_evaluator.h"

#include <string>
#include <vector>

namespace picket {

Anchors AnchorsOf(const Json& start) { return {TextOf(start, "workspace"), TextOf(start, "home")}; }

absl::StatusOr<UserRuleEvaluator> UserRuleEvaluator::Create(const std::vector<Rule>& rules,
                                                            const Json& start) {
  UserRuleEvaluator auditor;
  ASSIGN_OR_RETURN(auditor.rules_, UserRules::Create(rules, AnchorsOf(start)));
  auditor.user_ = TextOf(start, "user");
  return auditor;
}

std::vector<size_t> UserRuleEvaluator::Judge(const RecordedEvent& deed,
                                             const Family::Member& member,
                                             const std::vector<std::string>& marks) {
  if (!deed.IsJudged() || !Has(deed.event.kind)) return {};
  Event event = deed.event;
  event.lineage = nullptr;
  event.ancestors = Family::AncestorsOf(member);
  return rules_->Judge(event, {member.command_line,
                               member.parent ? absl::string_view(member.parent->command_line) : "",
                               member.cwd, user_, deed.inbound, marks});
}

}  // namespace picket
