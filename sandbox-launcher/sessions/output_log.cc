#include "sandbox-launcher/sessions/output_log.h"

#include <absl/strings/strip.h>
#include <fcntl.h>
#include <sys/file.h>

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "audit/trail/pieces.h"
#include "base/files.h"

namespace picket {
namespace {

constexpr int64_t kKeptOutputBytes = 16 << 20;

std::string LogNameOf(const std::string& trail) {
  return absl::StrCat(absl::StripSuffix(RunOf(trail), ".jsonl"), ".log");
}

// A log lasts as long as its run's trail does.
void RemoveOrphanedLogs(const StateFolder& state, const std::string& folder) {
  const std::vector<std::string> logs = ListFolder(folder);
  if (logs.empty()) return;
  std::set<std::string> wanted;
  for (const std::string& trail : TrailsIn(state.trails())) wanted.insert(LogNameOf(trail));
  for (const std::string& name : logs) {
    if (!wanted.contains(name)) unlink(absl::StrCat(folder, "/", name).c_str());
  }
}

}  // namespace

std::string OutputLogOf(const StateFolder& state, const std::string& trail) {
  return absl::StrCat(state.path(), "/output/", LogNameOf(trail));
}

absl::Status OutputLog::OpenLocked() {
  if (file_.valid()) return absl::OkStatus();
  RETURN_IF_ERROR(MakeFolder(ParentOf(path_), 0755));
  RemoveOrphanedLogs(caller_.state, ParentOf(path_));
  ASSIGN_OR_RETURN(Fd file, picket::Open(path_, O_WRONLY | O_CREAT | O_APPEND, 0400));
  if (flock(file.get(), LOCK_EX) != 0 || fchown(file.get(), caller_.uid, caller_.gid) != 0)
    return ErrnoError("cannot prepare ", path_);
  file_ = std::move(file);
  return absl::OkStatus();
}

absl::StatusOr<int> OutputLog::Open() {
  const std::scoped_lock held(lock_);
  RETURN_IF_ERROR(OpenLocked());
  return file_.get();
}

void OutputLog::Append(absl::string_view bytes) {
  constexpr int64_t kStep = 1 << 20;
  if (bytes.empty()) return;
  const std::scoped_lock held(lock_);
  modes_.Follow(bytes);
  size_ += std::ssize(bytes);
  if (size_ - hole_ > kKeptOutputBytes + kStep) {
    hole_ += kStep;
    failure_.Update(
        Check(fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, hole_),
              "cannot shorten it"));
  }
  // After a failure, the file would have a gap that nobody could see, or grow without a bound.
  if (failure_.ok()) failure_ = OpenLocked();
  if (failure_.ok()) failure_ = WriteAll(file_.get(), bytes);
}

int64_t OutputLog::size() {
  const std::scoped_lock held(lock_);
  return size_;
}

std::string OutputLog::Modes() {
  const std::scoped_lock held(lock_);
  return modes_.Redo();
}

absl::Status OutputLog::status() {
  const std::scoped_lock held(lock_);
  return failure_.ok()
             ? failure_
             : Error("the last of the output is missing from ", path_, ": ", failure_.message());
}

}  // namespace picket
