#include "sandbox-launcher/snapshots/snapshot.h"

#include <absl/strings/strip.h>
#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/stable_sort.h"

namespace picket {

namespace {

constexpr absl::string_view kEntriesHeader = "picket snapshot 1\n";

}  // namespace

bool PathLess(absl::string_view one, absl::string_view other) {
  const auto [mine, theirs] = std::ranges::mismatch(one, other);
  if (mine == one.end() || theirs == other.end()) return theirs != other.end();
  const auto rank = [](unsigned char each) { return each == '/' ? 0 : each; };
  return rank(*mine) < rank(*theirs);
}

void SortByPath(std::span<FileEntry> entries) {
  // Most often a few entries follow many that are in order.
  const auto rest = std::ranges::is_sorted_until(entries, PathLess, &FileEntry::path);
  if (rest == entries.end()) return;
  StableSort(std::span(rest, entries.end()), PathLess, &FileEntry::path);
  std::vector<FileEntry> merged;
  merged.reserve(entries.size());
  std::merge(
      std::move_iterator(entries.begin()), std::move_iterator(rest), std::move_iterator(rest),
      std::move_iterator(entries.end()), std::back_inserter(merged),
      [](const FileEntry& one, const FileEntry& other) { return PathLess(one.path, other.path); });
  std::ranges::move(merged, entries.begin());
}

// Each is a FileVersion's bytes, then its path and a NUL. A general format would take longer to
// read than the files take to check.
absl::Status SaveEntries(const std::string& file, std::span<const FileEntry> entries) {
  std::string bytes(kEntriesHeader);
  for (const auto& [path, version] : entries) {
    bytes.append(reinterpret_cast<const char*>(&version), sizeof(version));
    bytes.append(path.c_str(), path.size() + 1);
  }
  return ReplaceFile(file, bytes, 0600);
}

absl::StatusOr<std::vector<FileEntry>> LoadEntries(const std::string& file) {
  ASSIGN_OR_RETURN(const Fd stored, Open(file, O_RDONLY));
  const auto size = static_cast<size_t>(lseek(stored.get(), 0, SEEK_END));
  const absl::StatusOr<Mapping> mapped = Mapping::Shared(stored.get(), 0, size, PROT_READ);
  absl::string_view rest = mapped.ok() ? absl::string_view(mapped->As<char>(), size) : "";
  absl::Status damaged = Error(file, " is damaged, or of a newer Picket");
  if (!absl::ConsumePrefix(&rest, kEntriesHeader)) return damaged;
  std::vector<FileEntry> entries;
  entries.reserve(rest.size() / (sizeof(FileVersion) + 16));
  while (!rest.empty()) {
    const size_t end = rest.find('\0', sizeof(FileVersion));
    if (end == absl::string_view::npos || rest[sizeof(FileVersion)] != '/') return damaged;
    FileEntry& entry = entries.emplace_back();
    std::memcpy(&entry.version, rest.data(), sizeof(FileVersion));
    entry.path.assign(rest.data() + sizeof(FileVersion), end - sizeof(FileVersion));
    rest.remove_prefix(end + 1);
  }
  return entries;
}

Snapshot::Snapshot(std::vector<FileEntry> entries) : entries_(std::move(entries)) {
  SortByPath(entries_);
  const auto first_kept = std::unique(
      entries_.rbegin(), entries_.rend(),
      [](const FileEntry& one, const FileEntry& other) { return one.path == other.path; });
  entries_.erase(entries_.begin(), first_kept.base());
}

absl::StatusOr<Snapshot> Snapshot::Load(const std::string& file) {
  absl::StatusOr<std::vector<FileEntry>> entries = LoadEntries(file);
  if (!entries.ok() && !absl::IsNotFound(entries.status())) return entries.status();
  Snapshot snapshot;
  if (entries.ok()) snapshot.entries_ = *std::move(entries);
  return snapshot;
}

const FileVersion* Snapshot::Find(absl::string_view path) const {
  const auto found = std::ranges::lower_bound(entries_, path, PathLess, &FileEntry::path);
  return found != entries_.end() && found->path == path ? &found->version : nullptr;
}

FileVersion Snapshot::Lookup(const std::string& path) const {
  if (const FileVersion* own = Find(path)) return *own;
  for (std::string above = path; above != "/";) {
    above = ParentOf(above);
    if (const FileVersion* folder = Find(above))
      return folder->is_folder() && folder->is_left_out() ? FileVersion::Unknown() : FileVersion();
  }
  return FileVersion::Unknown();
}

std::span<const FileEntry> Snapshot::Within(absl::string_view folder) const {
  const auto first = std::ranges::lower_bound(entries_, folder, PathLess, &FileEntry::path);
  return {first, std::partition_point(first, entries_.end(), [folder](const FileEntry& entry) {
            return IsWithin(entry.path, folder);
          })};
}

}  // namespace picket
