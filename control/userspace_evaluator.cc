#include "control/userspace_evaluator.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/event_loop.h"
#include "policy/compile/egress_rules.h"

namespace picket {
Event EventOfTicket(const pk_ticket& ticket) {
  const pk_name& name = ticket.destination;
  Event event{.kind = PK_CONNECT,
              .host = {name.text, name.text + std::min<size_t>(name.size, PK_MAX_LITERAL)},
              .port = ticket.port,
              .protocol = PK_TCP,
              .facts = PK_EXISTS | PK_OUTSIDE};
  std::memcpy(event.address.bytes.data(), name.address, sizeof(Address));
  if (event.host.empty() && event.address.is_loopback()) event.host = "localhost";
  return event;
}

absl::StatusOr<std::unique_ptr<UserspaceEvaluator>> UserspaceEvaluator::Create(
    const Policy& policy, const Anchors& anchors, pk_sandbox& state) {
  std::unique_ptr<UserspaceEvaluator> created(new UserspaceEvaluator(policy, state));
  created->generation_ = state.binding.generation;
  ASSIGN_OR_RETURN(created->tables_, Compile(RulesInForce(policy)));
  ASSIGN_OR_RETURN(created->evaluator_, Evaluator::Create(created->tables_, anchors));
  return created;
}

absl::Status UserspaceEvaluator::ChangePolicy(uint64_t generation) {
  ASSIGN_OR_RETURN(tables_, Compile(RulesInForce(policy_)));
  evaluator_->ReplaceTables(tables_);
  generation_ = generation;
  return absl::OkStatus();
}

absl::Duration UserspaceEvaluator::Mono() const {
  return MonotonicNow() - absl::Nanoseconds(sandbox().start_ns);
}

bool UserspaceEvaluator::MayMatch(Event event, const pk_lineage& lineage) {
  event.lineage = &lineage;
  event.counts = false;
  evaluator_->SetMarkBits(sandbox().binding.marks);
  if (!evaluator_->Judge(event).rules.empty()) return true;
  event.facts |= PK_ORIGINS;
  return !evaluator_->Judge(event).rules.empty();
}

OwnedEvent UserspaceEvaluator::Judge(Event event) {
  event.mono = Mono();
  evaluator_->SetMarkBits(sandbox().binding.marks);
  const Decision decision = evaluator_->Judge(event);
  OwnedEvent judged{evaluator_->judged(),
                    std::string(evaluator_->judged_text()),
                    {decision.rules.begin(), decision.rules.end()}};
  judged.head.generation = generation_;
  return judged;
}

}  // namespace picket
