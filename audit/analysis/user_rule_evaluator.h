// Judges records by a policy's rules in user space, alike as they are written and in a replay.
#ifndef PICKET_AUDIT_ANALYSIS_USER_RULE_EVALUATOR_H_
#define PICKET_AUDIT_ANALYSIS_USER_RULE_EVALUATOR_H_

#include <memory>
#include <string>
#include <vector>

#include "audit/analysis/process_table.h"
#include "audit/analysis/recorded_event.h"
#include "policy/evaluate/user_rules.h"

namespace picket {

class UserRuleEvaluator {
 public:
  static absl::StatusOr<UserRuleEvaluator> Create(const std::vector<Rule>& rules,
                                                  const StartRecord& start);

  bool empty() const { return rules_->empty(); }
  bool Has(pk_kind kind) const { return rules_->Has(kind); }

  // The positions of the rules that match.
  std::vector<size_t> Judge(const RecordedEvent& recorded, const ProcessTable::Image& process,
                            const std::vector<std::string>& marks);

 private:
  std::unique_ptr<UserRules> rules_;
  std::string user_;
  std::string image_;
};

Anchors AnchorsOf(const StartRecord& start);

}  // namespace picket

#endif  // PICKET_AUDIT_ANALYSIS_USER_RULE_EVALUATOR_H_
