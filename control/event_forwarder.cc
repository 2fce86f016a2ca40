#include "control/event_forwarder.h"

#include <utility>

namespace picket {

namespace {

constexpr size_t kMaxWaitingBytes = 32 << 20;
constexpr size_t kMaxWaitingMessages = 10'000;

}  // namespace

void EventForwarder::Add(const OwnedEvent& event) {
  if (waiting_bytes_ > kMaxWaitingBytes || waiting_.size() > kMaxWaitingMessages) {
    overflow_++;
    return;
  }
  const std::string bytes = event.Bytes();
  events_.insert(events_.end(), bytes.begin(), bytes.end());
  event_count_++;
  waiting_bytes_ += bytes.size();
}

void EventForwarder::Queue(ForwardedEvents message) {
  message.events = std::exchange(events_, {});
  waiting_.push_back({std::move(message), std::exchange(event_count_, 0)});
}

void EventForwarder::AddGap(std::optional<uint64_t> events, const std::string& why) {
  if (events && waiting_.size() > kMaxWaitingMessages) {
    overflow_ += *events;
  } else {
    Queue({.lost = events.value_or(0), .why = why});
  }
}

void EventForwarder::AddMarks(uint64_t marks, const std::string& why) {
  Queue({.marks = marks, .why = why});
}

bool EventForwarder::Deliver() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const Batch& batch = waiting_.front();
    const absl::Status sent = send_(batch.message);
    if (absl::IsUnavailable(sent)) return false;
    if (sent.ok()) continue;
    refused_ += batch.events + batch.message.lost.value_or(0);
    refusal_ = absl::StrCat("the agent refused some events: ", sent.message());
  }
  waiting_bytes_ = 0;
  return true;
}

void EventForwarder::Flush() {
  if (!events_.empty()) Queue({});
  if (!Deliver()) return;
  if (overflow_ > 0)
    AddGap(std::exchange(overflow_, 0), "events piled up while no agent was there to record them");
  // A gap that is refused in its turn is counted again, for the next call.
  if (!refusal_.empty()) AddGap(std::exchange(refused_, 0), std::exchange(refusal_, ""));
  Deliver();
}

}  // namespace picket
