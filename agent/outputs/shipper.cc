#include "agent/outputs/shipper.h"

#include <spdlog/spdlog.h>
#include <sys/file.h>

#include <algorithm>
#include <thread>

#include "audit/trail/pieces.h"
#include "base/files.h"

namespace picket {

Shipper::Shipper(OutputConfig config, Sink sink, StateFolder state, Metrics& metrics)
    : config_(std::move(config)),
      sink_(std::move(sink)),
      state_(std::move(state)),
      folder_(absl::StrCat(state_.path(), "/outputs/", config_.name())),
      metrics_(&metrics) {
  metrics.ExpectOutput(config_.name());
}

absl::Status Shipper::Start() {
  RETURN_IF_ERROR(MakeFolder(ParentOf(folder_), 0700));
  RETURN_IF_ERROR(MakeFolder(folder_, 0700));
  ASSIGN_OR_RETURN(Fd folder, Open(folder_, O_RDONLY | O_DIRECTORY));
  is_busy_ = true;
  std::thread([self = shared_from_this(), folder = std::move(folder)] {
    // The agent before this one may still be sending.
    flock(folder.get(), LOCK_EX);
    self->Run();
    // Not left to the close, since a forked child may have a copy.
    flock(folder.get(), LOCK_UN);
  }).detach();
  return absl::OkStatus();
}

void Shipper::Follow(const std::string& piece, off_t sent_elsewhere) {
  // A copy of every record is of use only from the start, but an old alert must not be raised
  // again.
  const absl::Status noted = TrailCursor::Create(absl::StrCat(folder_, "/", piece),
                                                 config_.only_violations ? sent_elsewhere : 0);
  if (!noted.ok())
    spdlog::error("the output {} will not survive a restart: {}", config_.name(),
                  std::string(noted.message()));
  const std::lock_guard lock(mutex_);
  cursors_.try_emplace(piece);
  Enqueue(piece);
}

void Shipper::NoteGrowth(const std::string& piece) {
  const std::lock_guard lock(mutex_);
  Enqueue(piece);
}

void Shipper::Enqueue(const std::string& piece) {
  if (!cursors_.contains(piece) || !queued_.insert(piece).second) return;
  grown_.push_back(piece);
  changed_.notify_all();
}

void Shipper::Measure() {
  const std::lock_guard lock(mutex_);
  metrics_->SetOutputLag(config_.name(),
                         sending_since_ ? absl::Now() - *sending_since_ : absl::ZeroDuration());
}

void Shipper::Close(std::chrono::steady_clock::time_point since) {
  std::unique_lock lock(mutex_);
  is_closing_ = true;
  changed_.notify_all();
  const auto is_idle = [this] { return grown_.empty() && !is_busy_; };
  changed_.wait_until(lock, since + std::chrono::seconds(3), is_idle);
  changed_.wait_until(lock, since + std::chrono::seconds(10),
                      [&] { return is_idle() || is_failing_; });
  if (!is_idle())
    spdlog::warn("the next agent will send the rest of the output {}", config_.name());
  metrics_ = nullptr;
  changed_.notify_all();
}

void Shipper::Run() {
  std::unique_lock lock(mutex_);
  for (const std::string& name : ListVisible(folder_)) cursors_.try_emplace(name);
  for (bool looks_at_all = true; metrics_ != nullptr;) {
    if (looks_at_all) {
      for (const auto& [piece, cursor] : cursors_) Enqueue(piece);
    }
    while (!grown_.empty() && metrics_ != nullptr) {
      const Batch batch = Gather(lock);
      if (!Deliver(batch, lock)) return;
      Commit(batch);
      if (!IsFull(batch)) break;
    }
    changed_.wait_for(lock, absl::ToChronoMilliseconds(sink_.interval),
                      [this] { return is_closing_; });
    is_busy_ = false;
    changed_.notify_all();
    // A trail that waited for room on the disk grows without a word.
    looks_at_all = !changed_.wait_for(lock, std::chrono::minutes(1),
                                      [this] { return !grown_.empty() || metrics_ == nullptr; });
    is_busy_ = true;
  }
}

bool Shipper::FollowsAnUnsentPiece(const std::string& piece) const {
  const auto found = cursors_.find(piece);
  return found != cursors_.begin() && RunOf(std::prev(found)->first) == RunOf(piece);
}

bool Shipper::IsFull(const Batch& batch) const {
  constexpr size_t kMostBytes = 512 << 10;
  return batch.records.size() >= sink_.most_records || batch.bytes >= kMostBytes;
}

// A piece that has more goes to the back, so that one flood holds up no other sandbox's alerts.
Shipper::Batch Shipper::Gather(std::unique_lock<std::mutex>& lock) {
  Batch batch;
  for (size_t waiting = grown_.size(); waiting > 0 && !IsFull(batch); --waiting) {
    const std::string piece = std::move(grown_.front());
    grown_.pop_front();
    queued_.erase(piece);
    if (!cursors_.contains(piece) || FollowsAnUnsentPiece(piece)) continue;
    std::unique_ptr<TrailCursor>& cursor = cursors_[piece];
    if (!cursor)
      cursor = std::make_unique<TrailCursor>(config_, absl::StrCat(state_.trails(), "/", piece),
                                             absl::StrCat(folder_, "/", piece));
    batch.pieces.insert(piece);
    lock.unlock();
    const bool has_more = ReadInto(batch, *cursor);
    lock.lock();
    if (has_more) Enqueue(piece);
  }
  return batch;
}

bool Shipper::ReadInto(Batch& batch, TrailCursor& cursor) {
  while (!IsFull(batch)) {
    absl::StatusOr<std::optional<OutgoingRecord>> next = cursor.Next();
    if (!next.ok()) {
      const std::lock_guard lock(mutex_);
      if (metrics_ == nullptr) return false;
      spdlog::error("the output {} lacks records: {}", config_.name(),
                    std::string(next.status().message()));
      cursor.has_ended() ? metrics_->CountUnsentPiece(config_.name())
                         : metrics_->CountDropped(config_.name(), 1);
      continue;
    }
    std::optional<OutgoingRecord>& record = *next;
    if (!record) return false;
    batch.bytes += record->text.size();
    batch.records.push_back(*std::move(record));
  }
  return !cursor.has_ended();
}

// Returns false if it is closed before the receiver has answered for the batch.
bool Shipper::Deliver(const Batch& batch, std::unique_lock<std::mutex>& lock) {
  if (batch.records.empty()) return true;
  sending_since_ = std::ranges::min_element(batch.records, {}, &OutgoingRecord::time)->time;
  for (absl::Duration pause = absl::Milliseconds(250); metrics_ != nullptr;
       pause = std::min(2 * pause, absl::Seconds(30))) {
    lock.unlock();
    const Delivery delivery = sink_.send(batch.records);
    lock.lock();
    const bool is_news = std::exchange(is_failing_, !delivery.status.ok()) != !delivery.status.ok();
    if (metrics_ != nullptr) {
      metrics_->CountDropped(config_.name(), delivery.refused);
      if (is_news && is_failing_)
        spdlog::error("the output {} is {} records: {}", config_.name(),
                      delivery.refused > 0 ? "dropping" : "holding",
                      std::string(delivery.status.message()));
    }
    if (!is_failing_ || delivery.refused > 0) {
      sending_since_.reset();
      return true;
    }
    changed_.wait_for(lock, absl::ToChronoMilliseconds(std::max(pause, delivery.retry_after)),
                      [this] { return metrics_ == nullptr; });
  }
  return false;
}

void Shipper::Commit(const Batch& batch) {
  for (const std::string& piece : batch.pieces) {
    const auto cursor = cursors_.find(piece);
    cursor->second->Commit();
    if (!cursor->second->has_ended()) continue;
    // The run's next piece has waited for this one.
    if (const auto next = cursors_.erase(cursor); next != cursors_.end()) Enqueue(next->first);
  }
}

}  // namespace picket
