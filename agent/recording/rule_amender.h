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
  // Null where the policy in `start`, the trail's first record, has no such rule.
  static absl::StatusOr<std::unique_ptr<RuleAmender>> Create(const Json& start);

  bool Heeds(uint8_t kind) const {
    return kind == PK_EXEC || kind == PK_FORK || kind == PK_EXIT ||
           (kind < PK_FORK && user_rules_.Has(static_cast<pk_kind>(kind)));
  }

  // `fields` are those that its record would have. Returns the event with more rules, in the ring's
  // layout, or nothing.
  std::string Amend(const EventView& event, const Fields& fields);
  // Learns from a record that an earlier agent wrote.
  void Recall(const Record& record);

 private:
  UserRuleEvaluator user_rules_;
  std::vector<pk_action> actions_;
  std::vector<Mode> modes_;
  Family family_;
  Record record_;
  RecordedEvent deed_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_RULE_AMENDER_H_
