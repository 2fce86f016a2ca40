#include "sandbox-launcher/supervisor/denial_file.h"

#include <sys/fanotify.h>
#include <sys/stat.h>

#include <array>

#include "base/files.h"
#include "sandbox-launcher/init/denial_hook.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

absl::Status DenialFile::AddTo(MountPlan& mount_plan) {
  const RootRights root;
  // It is read-only because it is root's. A read-only mount would stop this process too.
  ASSIGN_OR_RETURN(Fd tree, MakeMemoryTree(0, 0));
  ASSIGN_OR_RETURN(folder_, OpenWithoutLinks(tree.get(), ".", O_RDONLY | O_DIRECTORY));
  RETURN_IF_ERROR(Check(fchmod(folder_.get(), 0755), "cannot share ", kDenialsFolder));
  mount_plan.Add({PlannedMount::Type::kOwn, kDenialsFolder, false, std::move(tree)});
  return ReplaceWithText();
}

// By a rename, so that whoever is in the middle of the old file reads it whole.
absl::Status DenialFile::ReplaceWithText() {
  constexpr const char* kDraft = ".next";
  ASSIGN_OR_RETURN(Fd next,
                   Own(openat(folder_.get(), kDraft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0),
                       "cannot make ", kDenialsFile));
  RETURN_IF_ERROR(WriteAll(next.get(), text_));
  if (fanotify_.valid()) RETURN_IF_ERROR(Mark(next));
  if (fchmod(next.get(), 0444) != 0 ||
      renameat(folder_.get(), kDraft, folder_.get(), NameOf(kDenialsFile).c_str()) != 0)
    return ErrnoError("cannot make ", kDenialsFile);
  // A workload that holds the old files open must not fill this process's memory with them.
  if (previous_.valid()) std::ignore = ftruncate(previous_.get(), 0);
  previous_ = std::exchange(file_, std::move(next));
  return absl::OkStatus();
}

// Reads are held too, since gVisor opens a file once and keeps it open.
absl::Status DenialFile::Mark(const Fd& file) const {
  return Check(fanotify_mark(fanotify_.get(), FAN_MARK_ADD, FAN_OPEN_PERM | FAN_ACCESS_PERM,
                             file.get(), nullptr),
               "cannot watch ", kDenialsFile);
}

absl::Status DenialFile::HoldReaders(EventLoop& loop, std::function<void(uint64_t)> ask) {
  ASSIGN_OR_RETURN(fanotify_, Own(fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC | FAN_NONBLOCK,
                                                O_RDONLY | O_CLOEXEC),
                                  "cannot use fanotify"));
  absl::Status held = Mark(file_);
  if (held.ok()) {
    held = loop.Watch(fanotify_.get(), [this, ask = std::move(ask)] {
      if (TakeReaders()) ask(questions_);
    });
  }
  if (!held.ok()) fanotify_.Close();
  return held;
}

bool DenialFile::TakeReaders() {
  // Each takes a descriptor. Past that, the eldest go on unanswered.
  constexpr size_t kMostHeld = 128;
  std::array<fanotify_event_metadata, 32> events{};
  const ssize_t size = read(fanotify_.get(), events.data(), sizeof(events));
  if (size <= 0) return false;
  if (readers_.size() >= kMostHeld) ReleaseReaders(readers_.front().first);
  questions_++;
  for (size_t i = 0; i < size / sizeof(events[0]); ++i)
    readers_.emplace_back(questions_, Fd(events[i].fd));
  return true;
}

void DenialFile::ReleaseReaders(uint64_t answered) {
  for (; !readers_.empty() && readers_.front().first <= answered; readers_.pop_front()) {
    const fanotify_response response{readers_.front().second.get(), FAN_ALLOW};
    // This fails only where the reader has died.
    std::ignore = write(fanotify_.get(), &response, sizeof(response));
  }
}

void DenialFile::StopHolding() {
  if (!fanotify_.valid()) return;
  fanotify_mark(fanotify_.get(), FAN_MARK_FLUSH, 0, AT_FDCWD, nullptr);
  while (TakeReaders()) {
  }
  ReleaseReaders(questions_);
}

absl::Status DenialFile::Append(const std::string& lines) {
  constexpr size_t kMostBytes = 1 << 20;
  // Also to a file that is about to be replaced, since a reader may be waiting for that one.
  RETURN_IF_ERROR(WriteAll(file_.get(), lines));
  text_ += lines;
  if (text_.size() <= kMostBytes) return absl::OkStatus();
  text_.erase(0, text_.find('\n', text_.size() - kMostBytes / 2) + 1);
  return ReplaceWithText();
}

}  // namespace picket
