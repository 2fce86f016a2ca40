#include "agent/recording/held_requests.h"

#include "bpf/abi.h"

namespace picket {

void HeldRequests::Hold(uint64_t number, ActionReport report) {
  constexpr size_t kMostHeld = 1024;
  if (held_.size() >= kMostHeld || held_.contains(number)) ReleaseAll();
  const absl::Duration now = MonotonicNow();
  // Someone may be waiting to hear of a violation.
  const absl::Duration deadline =
      now + (report.verdict >= PK_ALERT ? absl::Seconds(1) : absl::Minutes(1));
  held_[number] = {std::move(report), now, deadline};
  WakeAt(deadline);
}

void HeldRequests::WakeAt(absl::Duration deadline) {
  if (deadline >= wakes_at_) return;
  wakes_at_ = deadline;
  timer_.Set(deadline - MonotonicNow(), [this] {
    wakes_at_ = absl::InfiniteDuration();
    ReleaseIf([now = MonotonicNow()](const Held& held) { return held.deadline <= now; });
    for (const auto& [number, held] : held_) WakeAt(held.deadline);
    after_timeout_();
  });
}

void HeldRequests::Update(const ReplyReport& reply) {
  const auto found = held_.find(reply.request);
  if (found == held_.end()) return;
  NetworkAction& record = found->second.report.record;
  record.status = reply.status;
  record.error = reply.error;
  record.bytes_sent = reply.bytes_sent;
  if (!reply.is_last) return;
  record.bytes_received = reply.bytes_received;
  Held held = std::move(held_.extract(found).mapped());
  held.report.record.duration_ns = absl::ToInt64Nanoseconds(MonotonicNow() - held.since);
  write_(held.report);
}

void HeldRequests::ReleaseIf(const std::function<bool(const Held&)>& is_due) {
  for (auto entry = held_.begin(); entry != held_.end();) {
    if (!is_due(entry++->second)) continue;
    Held held = std::move(held_.extract(std::prev(entry)).mapped());
    held.report.record.duration_ns = absl::ToInt64Nanoseconds(MonotonicNow() - held.since);
    write_(held.report);
  }
}

void HeldRequests::ReleaseOf(uint32_t connection) {
  ReleaseIf([connection](const Held& held) { return held.report.record.connection == connection; });
}

void HeldRequests::ReleaseAll() {
  ReleaseIf([](const Held& /*held*/) { return true; });
}

}  // namespace picket
