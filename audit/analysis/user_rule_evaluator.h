// Judges records by a policy's rules in user space, alike as they are written and in a replay.
#ifndef PICKET_AUDIT_ANALYSIS_USER_RULE_EVALUATOR_H_
#define PICKET_AUDIT_ANALYSIS_USER_RULE_EVALUATOR_H_

#include <memory>
#include <string>
#include <vector>

#include "audit/analysis/family.h"
#include "base/json.h"
#include "policy/evaluate/user_rules.h"

namespace picket {

class UserRuleEvaluator {
 public:
  // `start` is the trail's first record.
  static absl::StatusOr<UserRuleEvaluator> Create(const std::vector<Rule>& rules,
                                                  const Json& start);

  bool empty() const { return rules_->empty(); }
  bool Has(pk_kind kind) const { return rules_->Has(kind); }

  // The positions of the rules that match.
  std::vector<size_t> Judge(const RecordedEvent& deed, const Family::Member& member,
                            const std::vector<std::string>& marks);

 private:
  std::unique_ptr<UserRules> rules_;
  std::string user_;
};

Anchors AnchorsOf(const Json& start);

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_USER_RULE_EVALUATOR_H_
