// Where the workload is out of the sensor's sight: judges in user space, and takes the events to
// the agent. It is the supervisor's, so that rules hold while the agent is away.
#ifndef PICKET_CONTROL_USERSPACE_EVALUATOR_H_
#define PICKET_CONTROL_USERSPACE_EVALUATOR_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "policy/evaluate/evaluator.h"
#include "sensor/owned_event.h"
#include "sensor/sandbox_state_map.h"

namespace picket {

// The connection that a ticket stands for, without its process.
Event EventOfTicket(const pk_ticket& ticket);

class UserspaceEvaluator {
 public:
  // Hands a request to the agent. Fails with Unavailable while there is none.
  using Tell = std::function<absl::Status(const Json&)>;

  static absl::StatusOr<std::unique_ptr<UserspaceEvaluator>> Create(const Policy& policy,
                                                                    const Anchors& anchors,
                                                                    Tell tell,
                                                                    const SandboxStateMap& kernel);
  // Call when the policy's egress has changed.
  absl::Status ChangePolicy(uint64_t generation);

  // Under the sandbox's marks. The event comes back with its verdict, and sets no
  // mark until it is added.
  OwnedEvent Judge(Event event);
  // Of the process of that event.
  const pk_lineage& lineage() const { return evaluator_->lineage(); }

  pk_lineage LineageOf(const std::vector<Program>& programs) {
    return evaluator_->LineageOf(programs);
  }

  void Add(const OwnedEvent& event);
  // The two halves of that.
  void ApplyMarks(uint64_t marks) { kernel_.AddMarks(marks); }
  void Record(const OwnedEvent& event);
  // Without a count, it is unknown.
  void AddGap(std::optional<uint64_t> events, const std::string& why);
  // For those that no recorded event sets.
  void AddMarks(uint64_t marks, const std::string& why);
  // What no agent takes is kept for the next call.
  void Flush();

  const volatile pk_sandbox& sandbox() const { return kernel_.state(); }
  const Policy& policy() const { return policy_; }
  const Tables& tables() const { return tables_; }
  uint64_t generation() const { return generation_; }
  absl::Duration Mono() const;

 private:
  UserspaceEvaluator(const Policy& policy, Tell tell, const SandboxStateMap& kernel)
      : policy_(policy), tell_(std::move(tell)), kernel_(kernel) {}
  void Queue(Json note);
  // False if no agent is there, and some still wait.
  bool Deliver();

  const Policy& policy_;
  Tell tell_;
  const SandboxStateMap& kernel_;
  Tables tables_;
  uint64_t generation_ = 0;
  std::unique_ptr<Evaluator> evaluator_;
  std::vector<uint8_t> events_;
  uint64_t event_count_ = 0;
  std::deque<Json> waiting_;
  size_t waiting_bytes_ = 0;
  uint64_t overflow_ = 0;
  uint64_t refused_ = 0;  // events that no gap has counted yet
  std::string refusal_;
};

}  // namespace picket

#endif  // PICKET_CONTROL_USERSPACE_EVALUATOR_H_
