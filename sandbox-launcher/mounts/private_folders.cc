#include "sandbox-launcher/mounts/private_folders.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include <filesystem>

#include "base/child.h"
#include "base/event_loop.h"
#include "base/files.h"
#include "base/walk.h"

namespace picket {

namespace {

absl::StatusOr<Fd> LockFolder(const std::string& path, int how) {
  ASSIGN_OR_RETURN(Fd folder, Open(path, O_RDONLY | O_DIRECTORY));
  RETURN_IF_ERROR(Check(flock(folder.get(), how), "cannot lock ", path));
  return folder;
}

}  // namespace

absl::StatusOr<PrivateFolders> PrivateFolders::Create(const StateFolder& state,
                                                      const std::string& run) {
  const std::string all = state.path() + "/private";
  RETURN_IF_ERROR(MakeFolder(all, 0700));
  // Keeps other runs from taking the new folder for abandoned, until it has its own lock.
  ASSIGN_OR_RETURN(const Fd guard, LockFolder(all, LOCK_SH));
  PrivateFolders folders;
  folders.path_ = absl::StrCat(all, "/", run);
  RETURN_IF_ERROR(MakeFolder(folders.path_, 0700));
  ASSIGN_OR_RETURN(folders.lock_, LockFolder(folders.path_, LOCK_EX));
  return folders;
}

absl::StatusOr<absl::Duration> PrivateFolders::CheckRoom() const {
  constexpr int64_t kFastestBytesPerSecond = int64_t{4} << 30;
  constexpr absl::Duration kShortestWait = absl::Milliseconds(50);
  struct statvfs disk{};
  RETURN_IF_ERROR(Check(fstatvfs(lock_.get(), &disk), "cannot measure the disk of ", path_));
  const auto left = static_cast<int64_t>(disk.f_bavail * disk.f_frsize);
  const int64_t reserve =
      std::min(int64_t{1} << 30, static_cast<int64_t>(disk.f_blocks * disk.f_frsize / 10));
  if (left >= reserve)
    return std::max(kShortestWait, absl::Seconds(left - reserve) / kFastestBytesPerSecond);

  const absl::Duration start = MonotonicNow();
  int64_t held = 0;
  const absl::Status walked =
      WalkTree(lock_.get(), [&held](const std::string& /*path*/, const struct stat& info) {
        held += info.st_blocks * S_BLKSIZE;
        return true;
      });
  if (!walked.ok() || held > std::max(left, reserve / 10))
    return Error("the sandbox's home and /tmp had nearly filled the disk of ",
                 ParentOf(ParentOf(path_)));
  return std::max(kShortestWait, 20 * (MonotonicNow() - start));
}

absl::Status PrivateFolders::Remove() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  lock_.Close();

  const std::string all = ParentOf(path_);
  std::vector<Fd> locks;
  // Unlike the library, rm reaches folders at any depth.
  std::vector<std::string> command = {"rm", "-rf", "--one-file-system"};
  if (const absl::StatusOr<Fd> guard = LockFolder(all, LOCK_EX | LOCK_NB); guard.ok()) {
    for (const std::string& name : ListFolder(all)) {
      absl::StatusOr<Fd> lock = LockFolder(absl::StrCat(all, "/", name), LOCK_EX | LOCK_NB);
      if (!lock.ok()) continue;
      locks.push_back(*std::move(lock));
      command.push_back(absl::StrCat(all, "/", name));
    }
  }
  return locks.empty() ? absl::OkStatus() : RunProgram(command).status();
}

}  // namespace picket
