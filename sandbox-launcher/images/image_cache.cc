#include "sandbox-launcher/images/image_cache.h"

#include <absl/strings/strip.h>
#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>

#include "base/files.h"
#include "base/walk.h"
#include "sandbox-launcher/images/layer.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

constexpr const char* kStagingPrefix = "staging-";
// An empty file in an image's folder, whose time is that of the last use.
constexpr const char* kUsedFile = "/used";

absl::StatusOr<Fd> LockInCache(const std::string& folder, int how) {
  ASSIGN_OR_RETURN(Fd lock, Open(folder, O_RDONLY | O_DIRECTORY));
  RETURN_IF_ERROR(Check(flock(lock.get(), how), "cannot lock ", folder));
  return lock;
}

void NoteUse(const std::string& image) {
  futimens(Open(image + kUsedFile, O_WRONLY | O_CREAT, 0600).value_or(Fd()).get(), nullptr);
}

// An image that an earlier release unpacked counts as used now, since its runs take no lock.
absl::Time LastUseOf(const std::string& image) {
  struct stat info{};
  if (stat((image + kUsedFile).c_str(), &info) == 0) return absl::TimeFromTimespec(info.st_mtim);
  NoteUse(image);
  return absl::Now();
}

int64_t BytesIn(const std::string& folder) {
  int64_t bytes = 0;
  WalkTree(Open(folder, O_PATH).value_or(Fd()).get(), [&bytes](const std::string& /*path*/,
                                                               const struct stat& info) {
    bytes += info.st_blocks * S_BLKSIZE / (S_ISDIR(info.st_mode) ? 1 : info.st_nlink);
    return true;
  }).IgnoreError();
  return bytes;
}

int64_t DefaultCacheSize(const std::string& folder) {
  struct statvfs disk{};
  statvfs(folder.c_str(), &disk);
  return std::min(int64_t{20} << 30, static_cast<int64_t>(disk.f_blocks * disk.f_frsize / 5));
}

// By a rename first, so that no run can find half of it. Returns whether it was not in use.
bool RemoveIfUnused(const std::string& folder) {
  const absl::StatusOr<Fd> lock = LockInCache(folder, LOCK_EX | LOCK_NB);
  const std::string gone = absl::StrCat(ParentOf(folder), "/", kStagingPrefix, arc4random());
  if (!lock.ok() || rename(folder.c_str(), gone.c_str()) != 0) return false;
  std::error_code ignored;
  std::filesystem::remove_all(gone, ignored);
  return true;
}

}  // namespace

absl::StatusOr<StagingFolder> StagingFolder::Create(const std::string& cache) {
  const RootRights root;
  // A user's pull must reach its folder by path. Each image's own is closed, since it may hold
  // set-user-ID programs.
  RETURN_IF_ERROR(MakeFolder(cache, 0711));
  RETURN_IF_ERROR(Check(chmod(cache.c_str(), 0711), "cannot set the mode of ", cache));
  // Keeps other runs from taking the new folder for abandoned, until it has its own lock.
  ASSIGN_OR_RETURN(const Fd guard, LockInCache(cache, LOCK_SH));
  StagingFolder staging;
  staging.path_ = absl::StrCat(cache, "/", kStagingPrefix, arc4random());
  RETURN_IF_ERROR(MakeFolder(staging.path_, 0711));
  ASSIGN_OR_RETURN(staging.lock_, LockInCache(staging.path_, LOCK_EX));
  return staging;
}

StagingFolder::~StagingFolder() {
  if (!lock_.valid()) return;
  const RootRights root;
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ImageCache::FolderOf(const std::string& id) const {
  return absl::StrCat(folder_, "/", absl::StripPrefix(id, "sha256:"),
                      owner_ ? absl::StrCat(".", *owner_) : "");
}

absl::StatusOr<Fd> ImageCache::Use(const std::string& id) const {
  const RootRights root;
  ASSIGN_OR_RETURN(Fd lock, LockInCache(FolderOf(id), LOCK_SH));
  if (RealPath(PathOfFd(lock.get())) != RealPath(FolderOf(id)) || !RealPath(FolderOf(id)))
    return absl::NotFoundError("the image has just been pruned");
  NoteUse(FolderOf(id));
  return lock;
}

absl::StatusOr<Fd> ImageCache::Add(const ImageStore& store, const Manifest& manifest) const {
  ASSIGN_OR_RETURN(const StagingFolder staging, Stage());
  const RootRights root;
  const std::string staged = staging.path() + "/image";
  RETURN_IF_ERROR(MakeFolder(staged, 0700));
  RETURN_IF_ERROR(MakeFolder(staged + "/root", 0755));
  for (const Layer& layer : manifest.layers) {
    ASSIGN_OR_RETURN(const ByteSource bytes, [&] {
      const ServedRights served;
      return store.Open(layer.name);
    }());
    if (const absl::Status applied = ApplyLayer(bytes, layer.content_digest, staged + "/root");
        !applied.ok())
      return Error("the layer ", layer.name, ": ", applied.message());
  }
  NoteUse(staged);
  ASSIGN_OR_RETURN(Fd lock, LockInCache(staged, LOCK_SH));
  RETURN_IF_ERROR(Check(syncfs(lock.get()), "cannot store the image"));
  if (rename(staged.c_str(), FolderOf(manifest.id).c_str()) == 0) return lock;
  // Another run may have got there first.
  return errno == ENOTEMPTY ? Use(manifest.id) : ErrnoError("cannot store the image");
}

void ImageCache::Prune(const Retention& retention, bool measures) const {
  const RootRights root;
  const absl::StatusOr<Fd> guard = LockInCache(folder_, LOCK_EX | LOCK_NB);
  if (!guard.ok()) return;
  std::multimap<absl::Time, std::string, std::greater<>> newest_first;
  for (const std::string& name : ListFolder(folder_)) {
    const std::string folder = absl::StrCat(folder_, "/", name);
    if (name.starts_with(kStagingPrefix)) {
      RemoveIfUnused(folder);
    } else {
      newest_first.emplace(LastUseOf(folder), folder);
    }
  }
  const absl::Time oldest = absl::Now() - retention.age.value_or(absl::Hours(30 * 24));
  int64_t room = retention.size.value_or(DefaultCacheSize(folder_));
  for (const auto& [used, folder] : newest_first) {
    if (measures) room -= BytesIn(folder);
    if (used < oldest || room < 0) RemoveIfUnused(folder);
  }
}

}  // namespace picket
