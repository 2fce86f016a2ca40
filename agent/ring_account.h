// Keeps the agent's counts in a sandbox's page. The sensor writes beside them for each event, so in
// a flood they are written in batches, or the two processors would fight over the cache line.
#ifndef PICKET_AGENT_RING_ACCOUNT_H_
#define PICKET_AGENT_RING_ACCOUNT_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "bpf/abi.h"

namespace picket {

class RingAccount {
 public:
  // Call it before an event is recorded. `unwritten` runs ahead, so it stays an upper bound.
  void Count(pk_sandbox& state, uint64_t ring_bytes) {
    constexpr uint64_t kLargestBatch = 64;
    drained_ += ring_bytes;
    if (counted_ahead_ > 0) {
      counted_ahead_--;
      return;
    }
    counted_ahead_ = std::min<uint64_t>(state.unwritten / kLargestBatch, kLargestBatch);
    state.unwritten += 1 + counted_ahead_;
    Settle(state);
  }

  // Tells the sensor of all the room that the sandbox's events have given back.
  void Settle(pk_sandbox& state) {
    if (drained_ > 0) std::atomic_ref(state.drained_bytes) += std::exchange(drained_, 0);
  }

  // Call it once every event so far is in the trail.
  void NoteWritten(pk_sandbox& state) {
    counted_ahead_ = 0;
    if (state.unwritten != 0) state.unwritten = 0;
  }

 private:
  uint64_t drained_ = 0;
  uint64_t counted_ahead_ = 0;
};

}  // namespace picket

#endif  // PICKET_AGENT_RING_ACCOUNT_H_
