// Trails whose runs ended while the disk was full. Each gets its end as soon as there is room.
#ifndef PICKET_AGENT_RECORDING_UNFINISHED_TRAILS_H_
#define PICKET_AGENT_RECORDING_UNFINISHED_TRAILS_H_

#include <cstdint>
#include <list>
#include <string>
#include <vector>

#include "agent/metrics.h"
#include "agent/recording/trail_syncer.h"
#include "audit/trail/run_result.h"
#include "audit/trail/state_folder.h"
#include "audit/trail/trail_writer.h"
#include "base/event_loop.h"

namespace picket {

class UnfinishedTrails {
 public:
  UnfinishedTrails(const StateFolder& state, const NodeKey& key, EventLoop& loop, Metrics& metrics,
                   TrailSyncer& syncer)
      : state_(state), key_(key), loop_(loop), metrics_(metrics), syncer_(syncer) {}
  ~UnfinishedTrails() { Retry(); }

  // Takes a trail whose End could not be written. In case this agent goes first, a note gives the
  // next one `end`, and the number of events that are then `lost`. The note takes the place of the
  // file `spare`, since a full disk has no room for a new one.
  void Add(TrailWriter trail, const RunResult& end, uint64_t lost, const std::string& spare);
  // Ends those that an earlier agent left a note of.
  void Recover();

  std::vector<std::string> Paths() const;
  // Whether an agent that was started on demand should stay for them.
  bool IsWorthWaitingFor() const;

 private:
  std::string NoteOf(const std::string& trail) const;
  void Keep(TrailWriter trail);
  void Retry();
  void RetrySoon();

  const StateFolder& state_;
  const NodeKey& key_;
  EventLoop& loop_;
  Metrics& metrics_;
  TrailSyncer& syncer_;
  std::list<TrailWriter> trails_;
  absl::Duration last_added_;
  bool retry_due_ = false;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_UNFINISHED_TRAILS_H_
