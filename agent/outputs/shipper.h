// Sends one output's records from the trails, on a thread of its own.
#ifndef PICKET_AGENT_OUTPUTS_SHIPPER_H_
#define PICKET_AGENT_OUTPUTS_SHIPPER_H_

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "agent/metrics.h"
#include "agent/outputs/trail_cursor.h"
#include "audit/trail/state_folder.h"

namespace picket {

// Its thread shares its ownership, since a write to a stalled reader cannot be interrupted.
class Shipper : public std::enable_shared_from_this<Shipper> {
 public:
  Shipper(OutputConfig config, Sink sink, StateFolder state, Metrics& metrics);

  // Takes up what earlier agents left unsent.
  absl::Status Start();
  // `sent_elsewhere` is the size that the piece had reached under an agent without a cursor in it.
  void Follow(const std::string& piece, off_t sent_elsewhere);
  void NoteGrowth(const std::string& piece);
  // Updates its metrics.
  void Measure();
  // Waits a little for what is unsent. The next agent sends the rest.
  void Close(std::chrono::steady_clock::time_point since);

 private:
  struct Batch {
    std::vector<OutgoingRecord> records;
    size_t bytes = 0;
    std::set<std::string> pieces;
  };

  void Run();
  // Each of these is called with the lock, and gives it up while it reads or waits.
  Batch Gather(std::unique_lock<std::mutex>& lock);
  bool Deliver(const Batch& batch, std::unique_lock<std::mutex>& lock);
  // Returns whether the piece may have more.
  bool ReadInto(Batch& batch, TrailCursor& cursor);
  bool IsFull(const Batch& batch) const;
  void Commit(const Batch& batch);
  void Enqueue(const std::string& piece);
  bool FollowsAnUnsentPiece(const std::string& piece) const;

  const OutputConfig config_;
  const Sink sink_;
  const StateFolder state_;
  const std::string folder_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Metrics* metrics_;  // null once it is closed
  // By the pieces' names. Only the thread makes or uses a cursor.
  std::map<std::string, std::unique_ptr<TrailCursor>> cursors_;
  std::deque<std::string> grown_;
  std::set<std::string> queued_;
  std::optional<absl::Time> sending_since_;  // the time of the oldest record in the batch
  bool is_busy_ = false;
  bool is_failing_ = false;
  bool is_closing_ = false;
};

}  // namespace picket

#endif  // PICKET_AGENT_OUTPUTS_SHIPPER_H_
