// Adds the verdicts of rules in user space to events on their way into the trail.
#ifndef PICKET_AGENT_RECORDING_RULE_AMENDER_H_
#define PICKET_AGENT_RECORDING_RULE_AMENDER_H_

#include <memory>
#include <string>
#include <vector>

#include "audit/analysis/user_rule_evaluator.h"
#include "audit/trail/fields.h"
#include "sensor/owned_event.h"
#include "sensor/sensor.h"

namespace picket {

class RuleAmender {
 public:
  // Returns null where the trail's policy has no rule in user space.
  static absl::StatusOr<std::unique_ptr<RuleAmender>> Create(const StartRecord& start);

  bool HasRulesFor(uint8_t kind) const {
    return kind < PK_FORK && user_rules_.Has(static_cast<pk_kind>(kind));
  }

  // `fields` are those that the event's record would have. Returns the event with the rules that
  // match added, in the ring buffer's layout, or nothing if none matches.
  std::string Amend(const EventView& event, const Fields& fields,
                    const ProcessTable::Image& process);

  bool needs_digests() const { return needs_digests_; }

 private:
  bool needs_digests_ = false;
  UserRuleEvaluator user_rules_;
  std::vector<pk_action> actions_;
  std::vector<Mode> modes_;

  Record record_;
  RecordedEvent recorded_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_RULE_AMENDER_H_
