#include "sandbox-launcher/snapshots/content_store.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "audit/trail/node_key.h"
#include "base/files.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/workspace/persistent_state.h"

namespace picket {

std::string ContentStore::PathOf(const Caller& caller) {
  return PersistentState::FolderOf(caller) + "/.undo";
}

absl::StatusOr<ContentStore> ContentStore::Open(const Caller& caller) {
  ContentStore store;
  RETURN_IF_ERROR(MakeFolder(PathOf(caller), 0700));
  store.path_ = RealPath(PathOf(caller)).value_or(PathOf(caller));
  ASSIGN_OR_RETURN(store.folder_, picket::Open(store.path_, O_RDONLY | O_DIRECTORY));
  RETURN_IF_ERROR(Check(flock(store.folder_.get(), LOCK_SH), "cannot lock ", store.path_));
  for (const char* name : {kStoredContent, kStoredDrafts})
    RETURN_IF_ERROR(store.Folder(name).status());
  return store;
}

absl::StatusOr<std::string> ContentStore::Folder(const char* name) const {
  std::string folder = absl::StrCat(path_, "/", name);
  RETURN_IF_ERROR(MakeFolder(folder, 0700));
  return folder;
}

bool ContentStore::TryToLockAlone() { return flock(folder_.get(), LOCK_EX | LOCK_NB) == 0; }

std::string ContentStore::FileOf(const FileVersion& version) const {
  const std::string hex = absl::BytesToHexString({version.digest.data(), version.digest.size()});
  return absl::StrCat(path_, "/", kStoredContent, "/", hex.substr(0, 2), "/", hex.substr(2));
}

// Trails share the disk, and a sandbox cannot run without room for its own.
absl::Status ContentStore::CheckRoom(int64_t size) const {
  constexpr uint64_t kSpared = 512 << 20;
  struct statvfs disk{};
  RETURN_IF_ERROR(Check(fstatvfs(folder_.get(), &disk), "cannot examine ", path_));
  return disk.f_bavail * disk.f_frsize >
                 size + std::min(kSpared, disk.f_blocks * disk.f_frsize / 20)
             ? absl::OkStatus()
             : absl::ResourceExhaustedError("the disk of " + path_ + " has no room for a copy");
}

absl::Status ContentStore::Add(const Fd& content, const std::string& name, FileVersion& version) {
  lseek(content.get(), 0, SEEK_SET);
  ASSIGN_OR_RETURN(std::string hex, Sha256OfFile(content, name));
  SetDigest(hex, version);
  version.stamp.size = lseek(content.get(), 0, SEEK_CUR);
  if (struct stat stored{};
      stat(FileOf(version).c_str(), &stored) == 0 && stored.st_size == version.stamp.size)
    return absl::OkStatus();

  RETURN_IF_ERROR(CheckRoom(version.stamp.size));
  std::string draft = absl::StrCat(path_, "/", kStoredDrafts, "/XXXXXX");
  ASSIGN_OR_RETURN(const Fd copy,
                   Own(mkostemp(draft.data(), O_CLOEXEC), "cannot write in ", path_));
  absl::Cleanup tidy = [&draft] { unlink(draft.c_str()); };
  // Hashed again, since the file may have changed.
  lseek(content.get(), 0, SEEK_SET);
  ASSIGN_OR_RETURN(hex, Sha256OfFile(content, name, copy));
  SetDigest(hex, version);
  version.stamp.size = lseek(copy.get(), 0, SEEK_CUR);
  const std::string file = FileOf(version);
  RETURN_IF_ERROR(MakeFolder(ParentOf(file), 0700));
  RETURN_IF_ERROR(Check(rename(draft.c_str(), file.c_str()), "cannot store a copy of ", name));
  std::move(tidy).Cancel();
  unsynced_.push_back(file);
  return absl::OkStatus();
}

absl::Status ContentStore::AddFile(const std::string& path, FileVersion& version) {
  if (!version.has_content()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Fd content, OpenOwnContent(path, version.mode));
  return Add(content, path, version);
}

absl::Status ContentStore::Sync() {
  // Syncing the whole disk also waits for other programs' writes.
  constexpr size_t kMostSyncedSingly = 16;
  const std::vector<std::string> files = std::exchange(unsynced_, {});
  if (files.size() > kMostSyncedSingly) return Check(syncfs(folder_.get()), "cannot store ", path_);
  for (const std::string& file : files) {
    ASSIGN_OR_RETURN(const Fd copy, picket::Open(file, O_RDONLY));
    RETURN_IF_ERROR(Check(fsync(copy.get()), "cannot store ", file));
  }
  return absl::OkStatus();
}

absl::StatusOr<Fd> ContentStore::Read(const FileVersion& version) const {
  if (!version.has_content()) return MemoryFile("picket-empty", "");
  if (!version.is_hashed()) return absl::UnavailableError("there is no copy of it");
  ASSIGN_OR_RETURN(Fd copy, picket::Open(FileOf(version), O_RDONLY));
  ASSIGN_OR_RETURN(const std::string hex, Sha256OfFile(copy, FileOf(version)));
  FileVersion found;
  SetDigest(hex, found);
  if (found.digest != version.digest) return Error("its copy, ", FileOf(version), ", is damaged");
  lseek(copy.get(), 0, SEEK_SET);
  return copy;
}

}  // namespace picket
