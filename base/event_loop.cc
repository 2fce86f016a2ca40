#include "base/event_loop.h"

#include <sys/signalfd.h>

#include <algorithm>
#include <csignal>
#include <ctime>

namespace picket {

absl::Duration MonotonicNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return absl::DurationFromTimespec(now);
}

absl::StatusOr<std::unique_ptr<EventLoop>> EventLoop::Create() {
  ASSIGN_OR_RETURN(Fd epoll, Own(epoll_create1(EPOLL_CLOEXEC), "cannot make an event loop"));
  return std::unique_ptr<EventLoop>(new EventLoop(std::move(epoll)));
}

absl::Status EventLoop::Watch(int fd, Callback callback, uint32_t events) {
  epoll_event event{.events = events, .data = {.fd = fd}};
  RETURN_IF_ERROR(
      Check(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event), "cannot watch a descriptor"));
  watchers_[fd] = std::move(callback);
  return absl::OkStatus();
}

void EventLoop::Forget(int fd) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
  watchers_.erase(fd);
}

void EventLoop::Rewatch(int fd, Callback callback, uint32_t events) {
  Forget(fd);
  if (events != 0) Watch(fd, std::move(callback), events).IgnoreError();
}

absl::Status EventLoop::OnSignals(std::initializer_list<int> signals,
                                  const std::function<void(int)>& callback) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  ASSIGN_OR_RETURN(Fd source,
                   Own(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch signals"));
  const int fd = signal_fds_.emplace_back(std::move(source)).get();
  return Watch(fd, [fd, callback] {
    signalfd_siginfo info{};
    if (read(fd, &info, sizeof(info)) > 0) callback(static_cast<int>(info.ssi_signo));
  });
}

void EventLoop::After(absl::Duration delay, Callback callback) {
  timers_.emplace(MonotonicNow() + delay, std::move(callback));
}

void EventLoop::Run() {
  while (!stopped_) {
    if (!timers_.empty() && timers_.begin()->first <= MonotonicNow()) {
      timers_.extract(timers_.begin()).mapped()();
      if (stopped_) return;
    }
    Step(timers_.empty() ? absl::InfiniteDuration() : timers_.begin()->first - MonotonicNow());
  }
}

bool EventLoop::Step(absl::Duration timeout) {
  const absl::Duration wait =
      absl::Ceil(std::clamp(timeout, absl::ZeroDuration(), absl::Hours(24)), absl::Milliseconds(1));
  // One at a time: a callback may close a descriptor that a batch would still name.
  epoll_event event{};
  if (epoll_wait(epoll_.get(), &event, 1, static_cast<int>(absl::ToInt64Milliseconds(wait))) != 1)
    return false;
  const Callback callback = watchers_.at(event.data.fd);
  callback();
  return true;
}

}  // namespace picket
