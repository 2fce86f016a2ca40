#include "sandbox-launcher/review/changes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "sandbox-launcher/git/refs.h"
#include "sandbox-launcher/git/repository.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/review/bases.h"
#include "sandbox-launcher/review/merge.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/snapshots/writable_parent.h"

namespace picket {

namespace {

constexpr mode_t kToListFolder = S_IRUSR | S_IXUSR;

bool HasAttribute(const std::string& path, const char* attribute) {
  return lgetxattr(path.c_str(), attribute, nullptr, 0) >= 0;
}

absl::Status SetMode(const std::string& path, mode_t mode) {
  ASSIGN_OR_RETURN(const Fd file, OpenWithoutLinks(AT_FDCWD, path, O_PATH));
  return Check(chmod(PathOfFd(file.get()).c_str(), mode & 07777), "cannot read ", path);
}

// Also from a read-only folder, whose mode stays as it is. What cannot go is no change either.
bool DropFromLayer(const std::string& path) {
  const WritableParent parent(OpenWithoutLinks(AT_FDCWD, ParentOf(path), O_PATH).value_or(Fd()));
  return RemoveTree(path).ok();
}

class LayerScanner {
 public:
  LayerScanner(const Caller& caller, const ChangeLayer& layer, ContentStore& store, Bases bases,
               const PruneOptions* prune)
      : caller_(caller), layer_(layer), store_(store), bases_(std::move(bases)), prune_(prune) {}

  absl::StatusOr<LayerChanges> Run() && {
    RETURN_IF_ERROR(layer_.held ? ScanFolder("", false) : ScanEntry(layer_.host, false));
    for (Change& change : found_.changes) {
      const auto folder = std::ranges::find_if(destroyed_, std::bind_front(IsWithin, change.path));
      if (folder == destroyed_.end()) continue;
      change.unit = Change::Unit::kRepository;
      change.unit_path = *folder;
    }
    if (prune_ != nullptr) {
      RETURN_IF_ERROR(store_.Sync());
      RETURN_IF_ERROR(Snapshot(std::move(noted_)).Save(layer_.bases_file()));
    }
    return std::move(found_);
  }

 private:
  std::string SourceOf(const std::string& path) const {
    return layer_.upper() + path.substr(layer_.host.size());
  }

  FileVersion BaseOf(const std::string& path, const FileVersion& host,
                     const FileVersion& workload) {
    const bool copied_up =
        workload.has_content() && HasAttribute(SourceOf(path), "user.overlay.origin");
    noted_.push_back({path, bases_.Of(path, host, workload, copied_up)});
    return noted_.back().version;
  }

  // The repository that has this path as data, which git carries over.
  const ChangedRepository* RepositoryOfData(const std::string& path) const {
    for (const ChangedRepository& repository : found_.repositories) {
      const std::string& folder = repository.git_folder;
      if (path == folder || !IsWithin(path, folder) || !IsGitData(path.substr(folder.size() + 1)))
        continue;
      const bool is_of_new_work_tree = ParentOf(ParentOf(path)) == folder + "/worktrees" &&
                                       (NameOf(path) == "HEAD" || NameOf(path) == "index") &&
                                       !Examine(ParentOf(path) + "/commondir").exists();
      if (!is_of_new_work_tree) return &repository;
    }
    return nullptr;
  }

  // A folder that `replaces` the host's shows none of its files.
  absl::Status ScanFolder(const std::string& folder, bool replaces) {
    constexpr ptrdiff_t kDeepestFolder = 256;
    if (std::ranges::count(folder, '/') > kDeepestFolder)
      return Error("folders nest more than ", kDeepestFolder, " deep");
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ListWithoutLinks(SourceOf(folder)));
    for (const std::string& name :
         replaces ? ListWithoutLinks(folder).value_or(std::vector<std::string>())
                  : std::vector<std::string>()) {
      const std::string path = absl::StrCat(folder, "/", name);
      if (!std::ranges::binary_search(names, name) && RepositoryOfData(path) == nullptr)
        RETURN_IF_ERROR(AddDeletion(path, Examine(path)));
    }
    for (const std::string& name : names) {
      const std::string path = absl::StrCat(folder, "/", name);
      const size_t kept_before = found_.changes.size() + kept_data_;
      const size_t noted_before = noted_.size();
      if (const ChangedRepository* repository = RepositoryOfData(path))
        kept_data_ += IsDropped(*repository) ? 0 : 1;
      else
        RETURN_IF_ERROR(ScanEntry(path, replaces));
      if (prune_ != nullptr && !replaces && found_.changes.size() + kept_data_ == kept_before &&
          DropFromLayer(SourceOf(path)))
        noted_.resize(noted_before);
    }
    return absl::OkStatus();
  }

  bool IsDropped(const ChangedRepository& repository) const {
    return prune_ != nullptr && !repository.is_replaced &&
           prune_->git_folders.contains(repository.git_folder);
  }

  absl::Status ScanEntry(const std::string& path, bool replaces) {
    const std::string source = SourceOf(path);
    FileVersion workload = Examine(source);
    if (workload.is_unknown()) return ErrnoError("cannot examine the workload's ", path);
    const FileVersion host = Examine(path);
    // The mark of a deletion is a device. Sockets and pipes are not carried over either.
    if (!workload.is_folder() && !workload.has_content()) return AddDeletion(path, host);
    // Nothing may hide from its reviewer.
    if (const mode_t needed = workload.is_folder() ? kToListFolder : S_IRUSR;
        (workload.mode & needed) != needed) {
      RETURN_IF_ERROR(SetMode(source, workload.mode | needed));
      workload = Examine(source);
    }
    if (!workload.is_folder()) return ScanFile(path, host, workload);
    if (layer_.held) return ScanFolder(path, false);
    return ScanFolderEntry(path, host, workload, replaces || IsOpaque(source));
  }

  absl::Status ScanFolderEntry(const std::string& path, const FileVersion& host,
                               const FileVersion& workload, bool replaces) {
    const FileVersion base = BaseOf(path, host, workload);
    const size_t first = found_.changes.size();
    if (host.is_folder()) {
      CompareFolderModes(path, base, host, workload);
      if (IsGitFolder(path) && Examine(path + "/objects").exists()) AddRepository(path, replaces);
      return ScanFolder(path, replaces);
    }
    const bool conflicts = host.exists() && !AddRemoval(path, base, host);
    Add(path, {}, workload).conflicts = conflicts;
    const size_t own = found_.changes.size();
    RETURN_IF_ERROR(ScanFolder(path, replaces));
    // The layer has a copy of each folder that the workload wrote in, even if nothing came of that.
    if (base.is_folder() && found_.changes.size() == own) found_.changes.resize(first);
    return absl::OkStatus();
  }

  void CompareFolderModes(const std::string& path, const FileVersion& base, const FileVersion& host,
                          const FileVersion& workload) {
    const auto differ = [](const FileVersion& one, const FileVersion& other) {
      return ((one.mode ^ other.mode) & 0777 & ~kToListFolder) != 0;
    };
    if (!differ(workload, host)) return;
    if (base.is_unknown() || (base.is_folder() && differ(workload, base))) {
      Add(path, host, workload).conflicts = base.is_unknown() || differ(host, base);
    } else if (prune_ != nullptr && SetMode(SourceOf(path), host.mode | kToListFolder).ok()) {
      noted_.push_back({path, host});
    }
  }

  void AddRepository(const std::string& folder, bool replaces) {
    for (const char* name : {"/HEAD", "/objects", "/refs"}) {
      const FileVersion own = Examine(SourceOf(folder + name));
      if (own.exists() ? !own.is_folder() && !S_ISREG(own.mode) : replaces)
        return destroyed_.push_back(folder);
    }
    const ChangedRepository& repository = found_.repositories.emplace_back(
        ChangedRepository{folder, SourceOf(folder), replaces, bases_.RefFilesOf(folder)});
    if (!IsDropped(repository))
      noted_.insert(noted_.end(), repository.base_refs.begin(), repository.base_refs.end());
  }

  absl::Status ScanFile(const std::string& path, FileVersion host, FileVersion workload) {
    const std::string source = SourceOf(path);
    FileVersion base = BaseOf(path, host, workload);
    if (IsSameAs(source, workload, base)) return absl::OkStatus();
    if (host.exists() && !host.has_content()) {
      const size_t first = found_.changes.size();
      RETURN_IF_ERROR(AddDeletion(path, host));
      const bool conflicts = std::ranges::any_of(std::span(found_.changes).subspan(first),
                                                 std::mem_fn(&Change::conflicts));
      Add(path, {}, workload).conflicts = conflicts;
      return absl::OkStatus();
    }
    if (host.exists() && host.stamp.size == workload.stamp.size) {
      RETURN_IF_ERROR(AddDigest(source, workload));
      if (IsSameAs(path, host, workload)) {
        noted_.push_back({path, workload});
        return absl::OkStatus();
      }
    }
    // A folder that has made way for this file is gone already if an apply was interrupted.
    // And a placeholder comes and goes with any run.
    const bool is_clean = IsSameAs(path, host, base) || (base.is_folder() && !host.exists()) ||
                          (layer_.held && base.stamp.size == 0 && host.stamp.size == 0);
    Change& change = Add(path, host, workload);
    change.conflicts = !is_clean && !Merge(base, change);
    if (change.merged && change.merged_mode == (host.mode & kComparedMode) &&
        *change.merged == ContentOf(path, host))
      found_.changes.pop_back();
    return absl::OkStatus();
  }

  static std::optional<std::string> ContentOf(const std::string& path, const FileVersion& version) {
    const absl::StatusOr<Fd> file = OpenContent(path, version.mode);
    absl::StatusOr<std::string> bytes =
        file.ok() ? ReadAll(file->get(), path, version.stamp.size) : file.status();
    return bytes.ok() ? std::optional(*std::move(bytes)) : std::nullopt;
  }

  bool Merge(const FileVersion& base, Change& change) const {
    if (!S_ISREG(base.mode) || !S_ISREG(change.host.mode) || !S_ISREG(change.workload.mode))
      return false;
    const absl::StatusOr<Fd> old = store_.Read(base);
    const absl::StatusOr<Fd> host = OpenContent(change.path, S_IFREG);
    const absl::StatusOr<Fd> workload = OpenContent(change.source, S_IFREG);
    if (!old.ok() || !host.ok() || !workload.ok()) return false;
    change.merged = MergeContents(caller_, change.path, *old, *host, *workload);
    // Each bit of the mode is the workload's if it has changed it.
    const mode_t changed = (base.mode ^ change.workload.mode) & 0777;
    change.merged_mode =
        ((change.host.mode & ~changed) | (change.workload.mode & changed)) & kComparedMode;
    return change.merged.has_value();
  }

  absl::Status AddDeletion(const std::string& path, const FileVersion& host) {
    if (!host.exists()) return absl::OkStatus();
    const FileVersion base = BaseOf(path, host, {});
    if (host.is_folder()) {
      if (IsGitFolder(path)) destroyed_.push_back(path);
      ASSIGN_OR_RETURN(const std::vector<std::string> names, ListWithoutLinks(path));
      for (const std::string& name : names | std::views::reverse) {
        const std::string inner = absl::StrCat(path, "/", name);
        RETURN_IF_ERROR(AddDeletion(inner, Examine(inner)));
      }
    }
    if (base.state != FileVersion::State::kDismissed) AddRemoval(path, base, host);
    return absl::OkStatus();
  }

  // Returns whether the host's is as the workload saw it. A folder's files speak for it.
  bool AddRemoval(const std::string& path, const FileVersion& base, FileVersion host) {
    const bool is_clean = host.is_folder() ? !base.has_content() : IsSameAs(path, host, base);
    Add(path, host, {}).conflicts = !is_clean;
    return is_clean;
  }

  Change& Add(const std::string& path, const FileVersion& host, const FileVersion& workload) {
    return found_.changes.emplace_back(Change{.path = path,
                                              .source = SourceOf(path),
                                              .held = layer_.held,
                                              .host = host,
                                              .workload = workload});
  }

  const Caller& caller_;
  const ChangeLayer& layer_;
  ContentStore& store_;
  Bases bases_;
  const PruneOptions* prune_;
  LayerChanges found_;
  std::vector<std::string> destroyed_;  // git folders
  std::vector<FileEntry> noted_;
  size_t kept_data_ = 0;
};

}  // namespace

FileVersion Change::Result() const {
  FileVersion result = workload;
  result.mode = merged ? merged_mode : workload.mode & kComparedMode;
  if (merged) result = {.mode = result.mode};
  return result;
}

absl::StatusOr<Fd> Change::ResultContent() const {
  return merged ? MemoryFile("picket-merged", *merged) : OpenContent(source, workload.mode);
}

FileDifference Change::Difference() const {
  return {path, host.mode, Result().mode,
          [this](bool of_new) { return of_new ? ResultContent() : OpenContent(path, host.mode); }};
}

absl::StatusOr<LayerChanges> FindChanges(const Caller& caller, const PersistentState& kept,
                                         const ChangeLayer& layer, ContentStore& store,
                                         const PruneOptions* prune) {
  ASSIGN_OR_RETURN(Bases bases, Bases::Load(kept, layer, store));
  return LayerScanner(caller, layer, store, std::move(bases), prune).Run();
}

bool IsOpaque(const std::string& folder) { return HasAttribute(folder, "user.overlay.opaque"); }

}  // namespace picket
