// Writes one sandbox's records out, signs them in time, and counts those that a full disk holds up.
#ifndef PICKET_AGENT_RECORDING_TRAIL_FLUSHER_H_
#define PICKET_AGENT_RECORDING_TRAIL_FLUSHER_H_

#include <cstdint>
#include <optional>

#include "agent/recording/recorder.h"
#include "audit/trail/state_folder.h"
#include "audit/trail/trail_writer.h"

namespace picket {

class TrailFlusher {
 public:
  // All that `recorder` has counted so far is taken to be on the disk.
  TrailFlusher(const StateFolder& state, TrailWriter& trail, Recorder& recorder)
      : state_(state), trail_(trail), recorder_(recorder), lost_on_disk_(recorder.lost()) {}

  // Also fails where the trail has no room to grow. After a failure the disk is tried again only
  // now and then, unless `insists`.
  absl::Status Flush(bool insists);
  // Whether Flush has work ahead even if no record is added.
  bool HasWork() const { return trail_.has_unsigned_records() || !failure_.ok(); }
  // Adds a gap for the records that the trail had no memory for.
  void RecordDropped();
  // The events that the file would neither hold nor count, if the agent died now.
  uint64_t Unaccounted() const;

 private:
  absl::Status Write();

  const StateFolder& state_;
  TrailWriter& trail_;
  Recorder& recorder_;
  uint64_t lost_on_disk_;
  std::optional<absl::Duration> sign_at_;
  absl::Status failure_;
  absl::Duration retry_at_;
  off_t room_until_ = 0;  // the trail's size at which its room is checked again
};

// How soon Flush must be called again while it has work.
inline constexpr absl::Duration kFlushInterval = absl::Milliseconds(250);

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_TRAIL_FLUSHER_H_
