// Calls back when descriptors are ready, timers expire or signals arrive. Single-threaded.
#ifndef PICKET_BASE_EVENT_LOOP_H_
#define PICKET_BASE_EVENT_LOOP_H_

#include <sys/epoll.h>

#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <vector>

#include "absl/time/time.h"
#include "base/fd.h"
#include "base/status.h"

namespace picket {

class EventLoop {
 public:
  using Callback = std::function<void()>;

  static absl::StatusOr<std::unique_ptr<EventLoop>> Create();

  // The caller keeps `fd` open until it calls Forget or the loop is gone.
  absl::Status Watch(int fd, Callback callback, uint32_t events = EPOLLIN);
  void Forget(int fd);
  // Replaces the watch of a descriptor that can be watched. Without `events`, ends it.
  void Rewatch(int fd, Callback callback, uint32_t events);

  // Blocks the signals in this thread and in those it starts later.
  absl::Status OnSignals(std::initializer_list<int> signals,
                         const std::function<void(int)>& callback);

  // Time spent suspended does not count.
  void After(absl::Duration delay, Callback callback);

  void Run();
  // Serves one descriptor, if one is ready in time. Timers are left to Run.
  bool Step(absl::Duration timeout);
  // Readable while Step has work, so that one loop can run inside another.
  int fd() const { return epoll_.get(); }
  void Stop() { stopped_ = true; }

 private:
  explicit EventLoop(Fd epoll) : epoll_(std::move(epoll)) {}

  Fd epoll_;
  std::map<int, Callback> watchers_;
  std::multimap<absl::Duration, Callback> timers_;
  std::vector<Fd> signal_fds_;
  bool stopped_ = false;
};

// CLOCK_MONOTONIC, which the sensor's events use too.
absl::Duration MonotonicNow();

}  // namespace picket

#endif  // PICKET_BASE_EVENT_LOOP_H_
