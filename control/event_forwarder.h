// Takes the events of gVisor or of a guest to the agent, and keeps them while there is no agent.
#ifndef PICKET_CONTROL_EVENT_FORWARDER_H_
#define PICKET_CONTROL_EVENT_FORWARDER_H_

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "base/message.h"
#include "sensor/owned_event.h"

namespace picket {

// What gVisor or a guest has reported: events, followed by either new marks or a gap.
struct ForwardedEvents {
  static constexpr const char* kOp = "testimony";
  using Reply = Done;
  Bytes events;  // in the ring's layout
  std::optional<uint64_t> marks;
  std::optional<uint64_t> lost;  // 0 where the number is not known
  std::optional<std::string> why;
  PICKET_FIELDS(events, marks, lost, why)
};

class EventForwarder {
 public:
  // Fails with Unavailable while there is no agent.
  using Send = std::function<absl::Status(const ForwardedEvents&)>;

  explicit EventForwarder(Send send) : send_(std::move(send)) {}

  // Past a limit on what is waiting, the event is only counted.
  void Add(const OwnedEvent& event);
  // Without a count, it is unknown.
  void AddGap(std::optional<uint64_t> events, const std::string& why);
  // Records marks that no event has set.
  void AddMarks(uint64_t marks, const std::string& why);
  // What no agent takes is kept for the next call.
  void Flush();

 private:
  struct Batch {
    ForwardedEvents message;
    uint64_t events = 0;
  };

  void Queue(ForwardedEvents message);
  // Returns false if no agent is there, and some batches still wait.
  bool Deliver();

  Send send_;
  Bytes events_;
  uint64_t event_count_ = 0;
  std::deque<Batch> waiting_;
  size_t waiting_bytes_ = 0;
  uint64_t overflow_ = 0;
  uint64_t refused_ = 0;  // events that no gap has counted yet
  std::string refusal_;
};

}  // namespace picket

#endif  // PICKET_CONTROL_EVENT_FORWARDER_H_
