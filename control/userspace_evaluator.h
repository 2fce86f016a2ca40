// Judges the events of a workload that the host's sensor cannot see. For a launched sandbox it runs
// in the supervisor, so that rules hold while there is no agent.
#ifndef PICKET_CONTROL_USERSPACE_EVALUATOR_H_
#define PICKET_CONTROL_USERSPACE_EVALUATOR_H_

#include <memory>
#include <vector>

#include "policy/evaluate/evaluator.h"
#include "sensor/owned_event.h"
#include "sensor/sandbox_state_map.h"

namespace picket {

// The connection that a ticket stands for, without its process.
Event EventOfTicket(const pk_ticket& ticket);

class UserspaceEvaluator {
 public:
  // `state` is the sandbox's in the host's sensor, which holds its marks.
  static absl::StatusOr<std::unique_ptr<UserspaceEvaluator>> Create(const Policy& policy,
                                                                    const Anchors& anchors,
                                                                    pk_sandbox& state);
  // Call when the policy's egress has changed.
  absl::Status ChangePolicy(uint64_t generation);

  // Returns the event with its verdict. Its new marks take effect only through ApplyMarks.
  OwnedEvent Judge(Event event);
  // Whether a rule without a rate matches the event as it is, or would if it had an origin.
  bool MayMatch(Event event, const pk_lineage& lineage);
  void ApplyMarks(uint64_t marks) { AddMarks(state_, marks); }
  // The lineage of the process whose event was judged last.
  const pk_lineage& lineage() const { return evaluator_->lineage(); }
  pk_lineage LineageOf(const std::vector<Program>& programs) {
    return evaluator_->LineageOf(programs);
  }

  const volatile pk_sandbox& sandbox() const { return state_; }
  const Policy& policy() const { return policy_; }
  const Tables& tables() const { return tables_; }
  uint64_t generation() const { return generation_; }
  // The time since the sandbox's start.
  absl::Duration Mono() const;

 private:
  UserspaceEvaluator(const Policy& policy, pk_sandbox& state) : policy_(policy), state_(state) {}

  const Policy& policy_;
  pk_sandbox& state_;
  Tables tables_;
  uint64_t generation_ = 0;
  std::unique_ptr<Evaluator> evaluator_;
};

}  // namespace picket

#endif  // PICKET_CONTROL_USERSPACE_EVALUATOR_H_
