#include "agent/recording/trail_flusher.h"

#include "audit/trail/retention.h"
#include "base/event_loop.h"

namespace picket {

absl::Status TrailFlusher::Flush(bool insists) {
  // With the interval, and the time that an event takes to arrive, this stays within five seconds.
  constexpr absl::Duration kCheckpointDelay = absl::Seconds(4);
  const absl::Duration now = MonotonicNow();
  if (!failure_.ok() && !insists && now < retry_at_) return failure_;
  if (trail_.has_unsigned_records() && !sign_at_) sign_at_ = now + kCheckpointDelay;
  if (sign_at_ && now >= *sign_at_) {
    trail_.Checkpoint();
    sign_at_.reset();
  }
  failure_ = Write();
  retry_at_ = now + kFlushInterval;
  return failure_;
}

absl::Status TrailFlusher::Write() {
  constexpr off_t kBytesBetweenChecks = 256 << 10;
  RETURN_IF_ERROR(trail_.Flush());
  if (trail_.dropped_records() > 0) {
    RecordDropped();
    RETURN_IF_ERROR(trail_.Flush());
  }
  lost_on_disk_ = recorder_.lost();
  if (failure_.ok() && trail_.size() < room_until_) return absl::OkStatus();
  RETURN_IF_ERROR(CheckRoom(state_));
  room_until_ = trail_.size() + kBytesBetweenChecks;
  return absl::OkStatus();
}

void TrailFlusher::RecordDropped() {
  if (const uint64_t dropped = trail_.TakeDropped(); dropped > 0)
    recorder_.AddGap(dropped, LossStage::kAgent, "too many records waited for room on the disk",
                     {});
}

uint64_t TrailFlusher::Unaccounted() const {
  return trail_.unwritten_records() + trail_.dropped_records() + recorder_.lost() - lost_on_disk_;
}

}  // namespace picket
