#include "sandbox-launcher/review/changes.h"

#include <absl/strings/match.h>
#include <fcntl.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "base/walk.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/review/overlay.h"

namespace picket {

namespace {

struct stat EntryOf(const Fd& folder, const std::string& name) {
  struct stat info{};
  return fstatat(folder.get(), name.c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0 ? info
                                                                              : (struct stat){};
}

absl::StatusOr<Fd> ContentAt(const Fd& top, const std::string& path, mode_t mode) {
  if (S_ISREG(mode)) return OpenWithoutLinks(top.get(), path, O_RDONLY | O_NONBLOCK);
  std::string target(S_ISLNK(mode) ? PATH_MAX : 0, '\0');
  if (S_ISLNK(mode)) {
    ASSIGN_OR_RETURN(const Fd link, OpenWithoutLinks(top.get(), path, O_PATH | O_NOFOLLOW));
    target.resize(std::max<ssize_t>(0, readlinkat(link.get(), "", target.data(), target.size())));
  }
  ASSIGN_OR_RETURN(Fd text, MemoryFile("picket-link", target));
  lseek(text.get(), 0, SEEK_SET);
  return text;
}

bool HaveSameBytes(const absl::StatusOr<Fd>& one, const absl::StatusOr<Fd>& other) {
  if (!one.ok() || !other.ok()) return false;
  std::array<char, 32 << 10> first;
  std::array<char, 32 << 10> second;
  while (true) {
    const ssize_t count = read(one->get(), first.data(), first.size());
    if (count < 0 || count != read(other->get(), second.data(), second.size()) ||
        std::memcmp(first.data(), second.data(), count) != 0)
      return false;
    if (count == 0) return true;
  }
}

bool HasAttribute(const Fd& folder, const std::string& name, const char* attribute) {
  return lgetxattr(absl::StrCat(PathOfFd(folder.get()), "/", name).c_str(), attribute, nullptr,
                   0) >= 0;
}

constexpr mode_t kToListFolder = S_IRUSR | S_IXUSR;

// Also from a read-only folder, whose mode stays as it is.
absl::Status DropEntry(const Fd& folder, const std::string& name) {
  const mode_t mode = EntryOf(folder, ".").st_mode & 07777;
  const bool read_only = (mode & S_IWUSR) == 0;
  if (read_only) fchmod(folder.get(), mode | S_IWUSR);
  absl::Status removed = RemoveTree(absl::StrCat(PathOfFd(folder.get()), "/", name));
  if (read_only) fchmod(folder.get(), mode);
  return removed;
}

class Scanner {
 public:
  Scanner(const PersistentState& kept, bool prune) : kept_(kept), prune_(prune) {}

  // Adds a change if the workload has given a folder that both sides have another mode.
  void CompareFolderModes(const Fd& upper, const struct stat& old, const std::string& path) {
    const mode_t mode = EntryOf(upper, ".").st_mode;
    if (((mode ^ old.st_mode) & 0777 & ~kToListFolder) == 0) return;
    const auto known = kept_.bases.find(path);
    // The layer copies a folder's mode when a file in it changes. So a difference that was not
    // there at the end of the run is the host's doing, as is a folder that the host has made too.
    if (known == kept_.bases.end() ? settled_ : !known->second.existed) {
      if (prune_) fchmod(upper.get(), (old.st_mode & 0777) | kToListFolder);
      return;
    }
    Add(path, old, mode);
    changes.back().conflicts =
        ChangeTimeOf(old) >
        (known != kept_.bases.end() ? known->second.since_ns : kept_.last_start_ns);
  }

  // `host` is invalid where it has no such folder. One that `replaces` the host's shows none of its
  // files.
  absl::Status ScanFolder(const Fd& upper, const Fd& host, const std::string& prefix,
                          bool replaces) {
    constexpr ptrdiff_t kDeepestFolder = 256;
    if (std::ranges::count(prefix, '/') > kDeepestFolder)
      return Error("folders nest more than ", kDeepestFolder, " deep");
    const std::vector<std::string> names = ListFolder(PathOfFd(upper.get()));
    for (const std::string& name :
         replaces&& host.valid() ? ListFolder(PathOfFd(host.get())) : std::vector<std::string>()) {
      if (!std::ranges::binary_search(names, name))
        RETURN_IF_ERROR(AddDeletion(host, name, prefix + name));
    }
    for (const std::string& name : names) {
      const size_t before = changes.size();
      RETURN_IF_ERROR(ScanEntry(upper, host, name, prefix + name, replaces));
      if (prune_ && !replaces && changes.size() == before) RETURN_IF_ERROR(DropEntry(upper, name));
    }
    return absl::OkStatus();
  }

  std::vector<Change> changes;

 private:
  absl::Status ScanEntry(const Fd& upper, const Fd& host, const std::string& name,
                         const std::string& path, bool replaces) {
    const struct stat fresh = EntryOf(upper, name);
    const struct stat old = EntryOf(host, name);
    const bool is_folder = S_ISDIR(fresh.st_mode);
    // The mark of a deletion is a device. Sockets and pipes are not carried over either.
    const bool is_file = S_ISREG(fresh.st_mode) || S_ISLNK(fresh.st_mode);
    const bool same_kind = is_folder ? S_ISDIR(old.st_mode) : is_file && !S_ISDIR(old.st_mode);
    if (old.st_mode != 0 && !same_kind) RETURN_IF_ERROR(AddDeletion(host, name, path));
    // Nothing may hide from its reviewer.
    if (const mode_t needed = is_folder ? kToListFolder : S_IRUSR;
        (is_folder || is_file) && (fresh.st_mode & needed) != needed)
      RETURN_IF_ERROR(Check(
          fchmodat(upper.get(), name.c_str(), (fresh.st_mode & 0777) | needed, AT_SYMLINK_NOFOLLOW),
          "cannot read ", path));
    if (is_folder) {
      ASSIGN_OR_RETURN(const Fd inner, OpenWithoutLinks(upper.get(), name, O_RDONLY | O_DIRECTORY));
      ASSIGN_OR_RETURN(
          const Fd beneath,
          same_kind ? OpenWithoutLinks(host.get(), name, O_RDONLY | O_DIRECTORY) : Fd());
      if (same_kind) {
        CompareFolderModes(inner, old, path);
      } else {
        Add(path, {}, fresh.st_mode);
      }
      return ScanFolder(inner, beneath, path + "/",
                        replaces || HasAttribute(upper, name, "user.overlay.opaque"));
    }
    constexpr mode_t kCompared = S_IFMT | 0777;
    if (!is_file ||
        ((fresh.st_mode & kCompared) == (old.st_mode & kCompared) && fresh.st_size == old.st_size &&
         HaveSameBytes(ContentAt(upper, name, fresh.st_mode), ContentAt(host, name, old.st_mode))))
      return absl::OkStatus();
    Add(path, same_kind ? old : (struct stat){}, fresh.st_mode);
    if (old.st_mode != 0) return absl::OkStatus();
    // The host has deleted it, as far as can be told, if it was copied from a folder that has
    // changed.
    const auto known = kept_.bases.find(path);
    changes.back().conflicts = known != kept_.bases.end()
                                   ? known->second.existed
                                   : HasAttribute(upper, name, "user.overlay.origin") &&
                                         ChangeTimeOf(EntryOf(host, ".")) > kept_.last_start_ns;
    return absl::OkStatus();
  }

  absl::Status AddDeletion(const Fd& host, const std::string& name, const std::string& path) {
    const struct stat old = EntryOf(host, name);
    const size_t first = changes.size();
    Add(path, old, 0);
    if (!S_ISDIR(old.st_mode)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Fd folder, OpenWithoutLinks(host.get(), name, O_RDONLY | O_DIRECTORY));
    RETURN_IF_ERROR(WalkTree(folder.get(), [&](const std::string& inner, const struct stat& info) {
      Add(absl::StrCat(path, "/", inner), info, 0);
      return true;
    }));
    std::ranges::sort(changes.begin() + static_cast<ptrdiff_t>(first), changes.end(),
                      std::greater(), &Change::path);
    return absl::OkStatus();
  }

  void Add(const std::string& path, const struct stat& old, mode_t new_mode) {
    // What is new on the host, in a folder that the workload deleted, goes by that folder.
    auto known = kept_.bases.find(path);
    for (std::string above = path;
         new_mode == 0 && known == kept_.bases.end() && absl::StrContains(above, '/');
         known = kept_.bases.find(above))
      above.resize(above.rfind('/'));
    const int64_t since = known != kept_.bases.end() ? known->second.since_ns : kept_.last_start_ns;
    changes.push_back({path, old.st_mode, new_mode, ChangeTimeOf(old),
                       !S_ISDIR(old.st_mode) && ChangeTimeOf(old) > since});
  }

  const PersistentState& kept_;
  const bool prune_;
  // Whether the bases were noted after the last run.
  const bool settled_ = std::ranges::any_of(kept_.bases, [this](const auto& basis) {
    return basis.second.since_ns >= kept_.last_start_ns;
  });
};

}  // namespace

int64_t ChangeTimeOf(const struct stat& info) {
  return absl::ToUnixNanos(absl::TimeFromTimespec(info.st_ctim));
}

const char* Change::Kind() const {
  if (new_mode == 0) return "deleted";
  return old_mode == 0 ? "added" : "modified";
}

absl::StatusOr<Review> Review::Of(const PersistentState& kept) {
  const std::string upper = absl::StrCat(kept.path(), "/", kChangesPart, kUpperLayer);
  if (access(upper.c_str(), F_OK) != 0 && errno == ENOENT)
    return absl::NotFoundError(absl::StrCat(Quoted(kept.name()), " has no pending changes"));
  Review review(kept);
  ASSIGN_OR_RETURN(review.upper_, Open(upper, O_RDONLY | O_DIRECTORY));
  absl::StatusOr<Fd> host = OpenWithoutLinks(AT_FDCWD, kept.workspace, O_RDONLY | O_DIRECTORY);
  if (!host.ok())
    return Error("the workspace of ", Quoted(kept.name()), ": ", host.status().message());
  review.host_ = *std::move(host);
  return review;
}

absl::StatusOr<std::vector<Change>> Review::Scan(bool prune) const {
  Scanner scanner(kept_, prune);
  scanner.CompareFolderModes(upper_, EntryOf(host_, "."), ".");
  RETURN_IF_ERROR(scanner.ScanFolder(upper_, host_, "", false));
  return std::move(scanner.changes);
}

absl::StatusOr<Fd> Review::Content(const Change& change, bool of_workload) const {
  return of_workload ? ContentAt(upper_, change.path, change.new_mode)
                     : ContentAt(host_, change.path, change.old_mode);
}

}  // namespace picket
