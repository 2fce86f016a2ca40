#include "sandbox-launcher/snapshots/scan.h"

#include <absl/strings/match.h>
#include <absl/time/clock.h>
#include <fcntl.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "audit/trail/node_key.h"
#include "base/files.h"
#include "sandbox-launcher/git/ignored_folders.h"
#include "sandbox-launcher/git/repository.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/snapshots/stat_cache.h"

namespace picket {

namespace {

constexpr size_t kFewFiles = 500;
constexpr size_t kMostScanned = 1'000'000;

bool ChangesIgnoreRules(const std::string& path) { return path.ends_with("/.gitignore"); }

class TreeScanner {
 public:
  TreeScanner(const Caller& caller, ContentStore& store, const ScanOptions& options, bool rechecks)
      : caller_(caller), store_(store), options_(options), rechecks_(rechecks) {}

  absl::StatusOr<Snapshot> Run(const Snapshot& previous) {
    for (const std::string& root : options_.roots) {
      const FileVersion top = Examine(root);
      if (!top.is_folder()) return absl::NotFoundError(root + " is gone");
      root_ = root;
      root_is_git_ = IsGitFolder(root);
      first_ = entries_.size();
      RETURN_IF_ERROR(Revisit(previous.Within(root)));
      if (entries_.size() == first_) unlisted_.push_back(Keep(root, top));
      RETURN_IF_ERROR(AddWhatIsNew());
    }
    changed |= entries_.size() != previous.entries().size();
    return Snapshot(std::move(entries_));
  }

  void NoteLarge() {
    if (options_.on_large && !std::exchange(is_large_, true)) options_.on_large();
  }

  bool changed = false;

 private:
  bool IsGits(const std::string& path) const {
    const absl::string_view inner = absl::string_view(path).substr(root_.size());
    return root_is_git_ || absl::StrContains(inner, "/.git/") || absl::EndsWith(inner, "/.git");
  }

  size_t Keep(const std::string& path, FileVersion version) {
    // Whole seconds are the sign of a file system that keeps no finer times.
    const int64_t tick = version.stamp.changed_ns % 1'000'000'000 == 0 ? 2'000'000'000 : 20'000'000;
    version.racy = version.stamp.changed_ns + tick > start_ns_ ? 1 : 0;
    entries_.push_back({path, version});
    changed = true;
    return entries_.size() - 1;
  }

  absl::Status AddFile(const std::string& path, FileVersion version) {
    if (!version.has_content()) return absl::OkStatus();
    rules_changed_ |= ChangesIgnoreRules(path);
    if (version.stamp.size > kLargestCopy && !IsGits(path)) {
      version.state = FileVersion::State::kTooLarge;
    } else if (const absl::StatusOr<Fd> content = OpenContent(path, version.mode); content.ok()) {
      RETURN_IF_ERROR(store_.Add(*content, path, version));
    } else if (absl::IsNotFound(content.status())) {
      return absl::OkStatus();
    } else {
      version.state = FileVersion::State::kUnreadable;
    }
    Keep(path, version);
    if (options_.on_slow && absl::Now() > slow_) {
      slow_ = absl::InfiniteFuture();
      options_.on_slow();
    }
    return absl::OkStatus();
  }

  // Carries over what is still there. A folder whose stamp is the same has the same names.
  absl::Status Revisit(std::span<const FileEntry> previous) {
    const std::vector<FileVersion> present = ExamineAll(previous);
    entries_.reserve(entries_.size() + previous.size());
    for (size_t i = 0; i < previous.size(); ++i) {
      const auto& [path, old] = previous[i];
      FileVersion now = present[i];
      const bool is_same = now.mode == old.mode && now.stamp == old.stamp && old.racy == 0 &&
                           old.state != FileVersion::State::kUnreadable;
      if (!now.exists() || now.is_folder() != old.is_folder()) {
        rules_changed_ |= ChangesIgnoreRules(path);
        while (i + 1 < previous.size() && IsWithin(previous[i + 1].path, path)) ++i;
      } else if (old.state == FileVersion::State::kIgnored) {
        entries_.push_back(previous[i]);
        entries_.back().version.mode = now.mode;
        if (rechecks_) undecided_.push_back(entries_.size() - 1);
      } else if (is_same) {
        entries_.push_back(previous[i]);
      } else if (now.is_folder()) {
        unlisted_.push_back(Keep(path, now));
      } else {
        RETURN_IF_ERROR(AddFile(path, now));
      }
    }
    return absl::OkStatus();
  }

  // Level by level, so that git is asked about many folders at once.
  absl::Status AddWhatIsNew() {
    const size_t carried = entries_.size();
    bool asked_about_all = false;
    while (!unlisted_.empty() || !undecided_.empty()) {
      for (const size_t folder : std::exchange(unlisted_, {}))
        RETURN_IF_ERROR(List(folder, carried));
      if (rechecks_ && rules_changed_ && !std::exchange(asked_about_all, true)) {
        for (size_t i = first_ + 1; i < carried; ++i) {
          const FileVersion& version = entries_[i].version;
          if (version.is_folder() && !version.is_left_out()) undecided_.push_back(i);
        }
      }
      Decide(carried);
    }
    SortByPath(std::span(entries_).subspan(first_));
    std::string skipped;
    std::erase_if(entries_, [&skipped](const FileEntry& entry) {
      if (!skipped.empty() && IsWithin(entry.path, skipped)) return true;
      if (entry.version.is_folder() && entry.version.is_left_out()) skipped = entry.path;
      return false;
    });
    return absl::OkStatus();
  }

  absl::Status List(size_t index, size_t carried) {
    const std::string folder = entries_[index].path;
    const absl::StatusOr<std::vector<std::string>> names = ListWithoutLinks(folder);
    if (!names.ok()) {
      entries_[index].version.state = FileVersion::State::kUnreadable;
      return absl::OkStatus();
    }
    if (entries_.size() + names->size() > kFewFiles) NoteLarge();
    if (entries_.size() + names->size() > kMostScanned)
      return Error(root_, " has more than ", kMostScanned, " files outside ignored folders");
    for (const std::string& name : *names) {
      const std::string path = absl::StrCat(folder, "/", name);
      const std::span known = std::span(entries_).subspan(first_, carried - first_);
      if (path == state_ || std::ranges::binary_search(known, path, PathLess, &FileEntry::path))
        continue;
      // As where its path is too long.
      if (const FileVersion version = Examine(path); version.is_unknown())
        entries_[index].version.state = FileVersion::State::kUnreadable;
      else if (version.is_folder())
        undecided_.push_back(Keep(path, version));
      else
        RETURN_IF_ERROR(AddFile(path, version));
    }
    return absl::OkStatus();
  }

  void Decide(size_t carried) {
    std::vector<std::string> asked;
    for (const size_t index : undecided_) {
      if (!IsGits(entries_[index].path)) asked.push_back(entries_[index].path);
    }
    const std::set<std::string> ignored = FindIgnoredFolders(caller_, root_, asked);
    for (const size_t index : std::exchange(undecided_, {})) {
      auto& [path, version] = entries_[index];
      const bool was_ignored = version.state == FileVersion::State::kIgnored;
      const bool is_ignored =
          ignored.contains(path) ||
          (options_.without_git_objects && IsGits(path) &&
           (path.ends_with("/objects") || path.ends_with("/lfs")) && IsGitFolder(ParentOf(path)));
      changed |= was_ignored != is_ignored;
      version.state = is_ignored ? FileVersion::State::kIgnored : FileVersion::State::kSeen;
      if (!is_ignored && (was_ignored || index >= carried)) unlisted_.push_back(index);
    }
  }

  const Caller& caller_;
  ContentStore& store_;
  const ScanOptions& options_;
  const bool rechecks_;
  const int64_t start_ns_ = absl::ToUnixNanos(absl::Now());
  const std::string state_ = RealPath(caller_.state.path()).value_or("");
  absl::Time slow_ = absl::Now() + absl::Seconds(2);
  std::vector<FileEntry> entries_;
  std::string root_;
  bool root_is_git_ = false;
  bool is_large_ = false;
  bool rules_changed_ = false;
  // All three index `entries_`.
  size_t first_ = 0;
  std::vector<size_t> unlisted_;
  std::vector<size_t> undecided_;
};

std::string LastScanOf(const ContentStore& store, const std::string& root, bool without_objects) {
  return absl::StrCat(store.path(), "/", kStoredScans, "/", Sha256(root),
                      without_objects ? "-files" : "", kEntriesSuffix);
}

}  // namespace

absl::StatusOr<Snapshot> Rescan(const Caller& caller, ContentStore& store,
                                const ScanOptions& options, const Snapshot& previous) {
  return TreeScanner(caller, store, options, false).Run(previous);
}

absl::Status ScanInto(const Caller& caller, ContentStore& store, const ScanOptions& options,
                      const std::string& file) {
  RETURN_IF_ERROR(store.Folder(kStoredScans).status());
  const std::string last = LastScanOf(store, options.roots.at(0), options.without_git_objects);
  // The same file is shared for as long as nothing changes. Other runs only ever replace it.
  const std::string draft = absl::StrCat(ParentOf(file), "/.", NameOf(file));
  const auto share = [](const std::string& from, const std::string& to) {
    unlink(to.c_str());
    return link(from.c_str(), to.c_str()) == 0;
  };
  share(last, draft);
  TreeScanner scanner(caller, store, options, true);
  if (std::cmp_greater(Examine(draft).stamp.size, kFewFiles * 2 * sizeof(FileVersion)))
    scanner.NoteLarge();
  const Snapshot previous = Snapshot::Load(draft).value_or(Snapshot());
  ASSIGN_OR_RETURN(const Snapshot snapshot, scanner.Run(previous));
  if (scanner.changed) {
    RETURN_IF_ERROR(store.Sync());
    RETURN_IF_ERROR(snapshot.Save(draft));
    share(draft, last);
  }
  // Its age says when it was last of use.
  utimensat(AT_FDCWD, draft.c_str(), nullptr, 0);
  return Check(rename(draft.c_str(), file.c_str()), "cannot save ", file);
}

void ForgetScans(const ContentStore& store, const std::string& root) {
  for (const bool without_objects : {false, true})
    unlink(LastScanOf(store, root, without_objects).c_str());
}

}  // namespace picket
