#include "agent/recording/trail_syncer.h"

#include <spdlog/spdlog.h>

#include "base/files.h"

namespace picket {

void TrailSyncer::Sync(const std::string& path, int fd) {
  Fd copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!copy.valid())
    return spdlog::error("{}", std::string(ErrnoError("cannot sync ", path).message()));
  const std::lock_guard lock(mutex_);
  due_[path] = std::move(copy);
  // Only now, when the agent has blocked its signals.
  if (!thread_.joinable())
    thread_ = std::jthread([this](const std::stop_token& stop) { Work(stop); });
  changed_.notify_all();
}

void TrailSyncer::Work(const std::stop_token& stop) {
  for (std::unique_lock lock(mutex_); changed_.wait(lock, stop, [this] { return !due_.empty(); });
       lock.lock()) {
    const std::map<std::string, Fd> files = std::exchange(due_, {});
    lock.unlock();
    absl::Status synced;
    for (const auto& [path, file] : files)
      synced.Update(Check(fdatasync(file.get()), "cannot sync ", path));
    // A new file's name is its folder's to keep.
    const std::string folder = ParentOf(files.begin()->first);
    if (const absl::StatusOr<Fd> opened = Open(folder, O_RDONLY | O_DIRECTORY); opened.ok())
      synced.Update(Check(fsync(opened->get()), "cannot sync ", folder));
    if (!synced.ok()) spdlog::error("{}", std::string(synced.message()));
  }
}

}  // namespace picket
