#include "agent/outputs.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "agent/webhook.h"
#include "base/files.h"

namespace picket {

namespace {

struct QueuedLine {
  std::string text;
  bool is_violation = false;
};

absl::Status SendToSyslog(const std::string& path, const QueuedLine& line) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const std::string message = absl::StrCat(
      "<", LOG_DAEMON | (line.is_violation ? LOG_WARNING : LOG_INFO), ">picket: ", line.text);
  return Check(
      sendto(Fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get(), message.data(),
             message.size(), 0, reinterpret_cast<const sockaddr*>(&address), sizeof(address)),
      "cannot send to ", path);
}

}  // namespace

// A queue's thread shares its ownership, since a write to a stalled reader cannot be interrupted.
class Outputs::Queue : public std::enable_shared_from_this<Queue> {
 public:
  Queue(OutputConfig config, Metrics& metrics) : config_(std::move(config)), metrics_(&metrics) {
    Count(0);
  }

  void Push(absl::string_view line, bool is_violation) {
    constexpr size_t kMaxQueuedBytes = 8 << 20;
    if (config_.only_violations && !is_violation) return;
    const std::lock_guard lock(mutex_);
    // The thread starts with the first line, by when the agent has blocked its signals.
    if (!std::exchange(started_, true))
      std::thread([self = shared_from_this()] { self->Deliver(); }).detach();
    if (!lines_.empty() && bytes_ + line.size() > kMaxQueuedBytes) return Count(1);
    lines_.push_back({std::string(line), is_violation});
    bytes_ += line.size();
    changed_.notify_all();
  }

  void Close(std::chrono::steady_clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [this] { return lines_.empty(); });
    if (const size_t lost = dropped_ + lines_.size(); lost > 0)
      spdlog::warn("{} records never reached the output {}", lost, Name());
    metrics_ = nullptr;
  }

 private:
  std::string Name() const { return std::string(kOutputNames[config_.kind]); }

  void Count(size_t dropped) {
    dropped_ += dropped;
    if (metrics_ != nullptr) metrics_->CountDropped(Name(), dropped);
  }

  absl::Status Send(const QueuedLine& line) const {
    if (config_.kind == OutputConfig::kStdout) return WriteAll(STDOUT_FILENO, line.text + "\n");
    if (config_.kind == OutputConfig::kSyslog) return SendToSyslog(config_.target, line);
    return PostToWebhook(config_.target, line.text);
  }

  [[noreturn]] void Deliver() {
    std::unique_lock lock(mutex_);
    for (bool worked = true;;) {
      changed_.wait(lock, [this] { return !lines_.empty(); });
      const QueuedLine& line = lines_.front();
      lock.unlock();
      const absl::Status sent = Send(line);
      lock.lock();
      if (std::exchange(worked, sent.ok()) && !sent.ok() && metrics_ != nullptr)
        spdlog::error("the output {} is dropping records: {}", Name(), std::string(sent.message()));
      if (!sent.ok()) Count(1);
      bytes_ -= line.text.size();
      lines_.pop_front();
      changed_.notify_all();
    }
  }

  const OutputConfig config_;
  Metrics* metrics_;  // null once it is closed
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<QueuedLine> lines_;
  size_t bytes_ = 0;
  size_t dropped_ = 0;
  bool started_ = false;
};

Outputs::Outputs(const std::vector<OutputConfig>& configs, Metrics& metrics) {
  for (const OutputConfig& config : configs)
    queues_.push_back(std::make_shared<Queue>(config, metrics));
}

Outputs::~Outputs() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  for (const auto& queue : queues_) queue->Close(deadline);
}

TrailWriter::Observer Outputs::Observer() {
  if (queues_.empty()) return nullptr;
  return [this](absl::string_view line, bool is_violation) {
    for (const auto& queue : queues_) queue->Push(line, is_violation);
  };
}

}  // namespace picket
