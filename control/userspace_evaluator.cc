#include "control/userspace_evaluator.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/event_loop.h"
#include "policy/compile/egress_rules.h"

namespace picket {
namespace {

constexpr size_t kMaxWaitingBytes = 32 << 20;
constexpr size_t kMaxWaitingMessages = 10'000;

}  // namespace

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
    const Policy& policy, const Anchors& anchors, Tell tell, const SandboxStateMap& kernel) {
  std::unique_ptr<UserspaceEvaluator> docket(
      new UserspaceEvaluator(policy, std::move(tell), kernel));
  docket->generation_ = kernel.state().binding.generation;
  ASSIGN_OR_RETURN(docket->tables_, Compile(RulesInForce(policy)));
  ASSIGN_OR_RETURN(docket->evaluator_, Evaluator::Create(docket->tables_, anchors));
  return docket;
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

void UserspaceEvaluator::Add(const OwnedEvent& event) {
  ApplyMarks(event.head.new_marks);
  Record(event);
}

void UserspaceEvaluator::Record(const OwnedEvent& event) {
  if (waiting_bytes_ > kMaxWaitingBytes || waiting_.size() > kMaxWaitingMessages) {
    overflow_++;
    return;
  }
  const std::string bytes = event.Bytes();
  events_.insert(events_.end(), bytes.begin(), bytes.end());
  event_count_++;
  waiting_bytes_ += bytes.size();
}

void UserspaceEvaluator::Queue(Json note) {
  note["op"] = "testimony";
  note["events"] = Json::binary(std::exchange(events_, {}));
  note["count"] = std::exchange(event_count_, 0);
  waiting_.push_back(std::move(note));
}

void UserspaceEvaluator::AddGap(std::optional<uint64_t> events, const std::string& why) {
  if (events && waiting_.size() > kMaxWaitingMessages) {
    overflow_ += *events;
  } else {
    Queue({{"lost", events.value_or(0)}, {"why", why}});
  }
}

void UserspaceEvaluator::AddMarks(uint64_t marks, const std::string& why) {
  if ((marks & ~sandbox().binding.marks) == 0) return;
  kernel_.AddMarks(marks);
  Queue({{"marks", marks}, {"why", why}});
}

bool UserspaceEvaluator::Deliver() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const Json& note = waiting_.front();
    const absl::Status told = tell_(note);
    if (absl::IsUnavailable(told)) return false;
    if (told.ok()) continue;
    refused_ += NumberOf(note, "count") + NumberOf(note, "lost");
    refusal_ = absl::StrCat("the agent refused some events: ", told.message());
  }
  waiting_bytes_ = 0;
  return true;
}

void UserspaceEvaluator::Flush() {
  if (!events_.empty()) Queue(Json::object());
  if (!Deliver()) return;
  if (overflow_ > 0)
    AddGap(std::exchange(overflow_, 0), "events piled up while no agent was there to record them");
  // A gap that is refused in its turn is counted again, for the next call.
  if (!refusal_.empty()) AddGap(std::exchange(refused_, 0), std::exchange(refusal_, ""));
  Deliver();
}

}  // namespace picket
