// Rules that the kernel does not hold: those with `when`, and alerts past its limits. The same
// matcher judges them, a few patterns at a time.
#ifndef PICKET_POLICY_EVALUATE_USER_RULES_H_
#define PICKET_POLICY_EVALUATE_USER_RULES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "policy/evaluate/evaluator.h"
#include "policy/evaluate/text_fields.h"

namespace picket {

// Whether the rule can be judged in user space. Only one that changes nothing can wait until after
// the event.
bool FitsUserSpace(const Rule& rule);

// Where the rules together are past the kernel's limits, moves to user space those of the user's
// own that can be judged there.
absl::Status MoveExcessToUserSpace(std::vector<Rule>& rules);

class UserRules {
 public:
  // Compiles those of the rules that are judged in user space. Fails where one is invalid, or is
  // past a limit by itself.
  static absl::StatusOr<std::unique_ptr<UserRules>> Create(const std::vector<Rule>& rules,
                                                           const Anchors& anchors);
  ~UserRules();

  bool Has(pk_kind kind) const { return (kinds_ >> kind & 1) != 0; }
  bool empty() const { return kinds_ == 0; }

  // Returns the indexes of the rules that match. The event must name its programs, not carry a
  // lineage.
  std::vector<size_t> Judge(const Event& event, const EventContext& circumstances);

 private:
  struct Test;
  struct Batch;

  UserRules();
  absl::Status AddBatches(const std::vector<Rule>& rules, std::span<const size_t> positions);
  static absl::StatusOr<Test> Prepare(const Expression& expression, const Rule& rule);
  bool Holds(const Test& test, const Event& event, const EventContext& circumstances);
  bool Matches(const Test& test, absl::string_view text);
  std::vector<size_t> Hits(const Tables& tables, const Event& event,
                           const EventContext& circumstances);

  uint32_t kinds_ = 0;
  std::vector<Batch> batches_;
  std::map<size_t, Test> expressions_;  // by the rule's position
  std::unique_ptr<Evaluator> evaluator_;
  Event text_event_;
};

}  // namespace picket

#endif  // PICKET_POLICY_EVALUATE_USER_RULES_H_
