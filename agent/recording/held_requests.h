// Keeps the record of an HTTP request back until it can give the reply's status and size.
#ifndef PICKET_AGENT_RECORDING_HELD_REQUESTS_H_
#define PICKET_AGENT_RECORDING_HELD_REQUESTS_H_

#include <functional>
#include <map>

#include "base/timer.h"
#include "gateway/messages.h"

namespace picket {

class HeldRequests {
 public:
  using Write = std::function<void(const ActionReport&)>;

  // `after_timeout` is called once records have been written because they waited too long.
  HeldRequests(EventLoop& loop, Write write, std::function<void()> after_timeout)
      : timer_(loop), write_(std::move(write)), after_timeout_(std::move(after_timeout)) {}

  void Hold(uint64_t number, ActionReport report);
  void Update(const ReplyReport& reply);
  // Each writes records with what is known so far.
  void ReleaseOf(uint32_t connection);
  void ReleaseAll();

 private:
  struct Held {
    ActionReport report;
    absl::Duration since;
    absl::Duration deadline;
  };

  void ReleaseIf(const std::function<bool(const Held&)>& is_due);
  void WakeAt(absl::Duration deadline);

  Timer timer_;
  absl::Duration wakes_at_ = absl::InfiniteDuration();
  Write write_;
  std::function<void()> after_timeout_;
  std::map<uint64_t, Held> held_;
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_HELD_REQUESTS_H_
