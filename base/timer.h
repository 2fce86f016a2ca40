// A timer of an event loop that can be set again or cancelled, and ends with its owner.
#ifndef PICKET_BASE_TIMER_H_
#define PICKET_BASE_TIMER_H_

#include <sys/timerfd.h>

#include <algorithm>
#include <utility>

#include "base/event_loop.h"
#include "base/fd.h"

namespace picket {

class Timer {
 public:
  explicit Timer(EventLoop& loop) : loop_(loop) {}
  Timer(const Timer&) = delete;
  ~Timer() { Cancel(); }

  // Replaces any earlier setting. Without a descriptor to spare, it throws.
  void Set(absl::Duration delay, EventLoop::Callback callback) {
    Cancel();
    timer_ = Own(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "cannot make a timer").value();
    // A time of zero would turn it off.
    const itimerspec when{.it_value = absl::ToTimespec(std::max(delay, absl::Nanoseconds(1)))};
    timerfd_settime(timer_.get(), 0, &when, nullptr);
    const auto expire = [this, callback = std::move(callback)] {
      Cancel();
      callback();
    };
    loop_.Rewatch(timer_.get(), expire, EPOLLIN);
  }

  bool is_set() const { return timer_.valid(); }

  void Cancel() {
    if (timer_.valid()) loop_.Forget(timer_.get());
    timer_.Close();
  }

 private:
  EventLoop& loop_;
  Fd timer_;
};

}  // namespace picket

#endif  // PICKET_BASE_TIMER_H_
