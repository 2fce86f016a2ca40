#include "sandbox-launcher/review/bases.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/walk.h"
#include "sandbox-launcher/git/refs.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/snapshots/scan.h"

namespace picket {

namespace {

// A folder that is moved gets a new change time, and one whose names change gets both times anew.
bool WasMovedIn(const std::string& path, const std::string& top, int64_t start_ns,
                const std::function<FileVersion(const std::string&)>& version_of) {
  for (std::string above = ParentOf(path); above.size() >= top.size() && above != "/";
       above = ParentOf(above)) {
    const FileStamp stamp = version_of(above).stamp;
    if (stamp.changed_ns > start_ns && stamp.changed_ns != stamp.modified_ns) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<Bases> Bases::Load(const PersistentState& kept, const ChangeLayer& layer,
                                  ContentStore& store) {
  Bases bases(kept, store, layer.host);
  bases.settled_ = kept.settled || layer.held;
  ASSIGN_OR_RETURN(bases.noted_, Snapshot::Load(layer.bases_file()));
  return bases;
}

const Snapshot& Bases::start() {
  if (!start_) start_ = Snapshot::Load(StartSnapshotOf(*kept_)).value_or(Snapshot());
  return *start_;
}

// What is new on the host, in a folder that the workload deleted, goes by that folder.
int64_t Bases::StartOf(const std::string& path) const {
  for (std::string above = path; !kept_->bases.empty() && above.size() > top_.size();
       above = ParentOf(above)) {
    const auto known = kept_->bases.find(above.substr(top_.size() + 1));
    if (known != kept_->bases.end()) return known->second.since_ns;
  }
  return kept_->last_start_ns;
}

// Certain, since neither it nor a folder on its way has changed.
bool Bases::IsAsAtStart(const std::string& path, const FileVersion& host, int64_t start_ns) {
  for (std::string above = ParentOf(path); above.size() >= top_.size() && above != "/";
       above = ParentOf(above)) {
    const auto [folder, is_new] = folders_.try_emplace(above);
    if (is_new) folder->second = Examine(above);
    if (folder->second.stamp.changed_ns > start_ns) return false;
  }
  return host.stamp.changed_ns <= start_ns;
}

// The snapshot is taken while the workload starts, so it may have a change of the user's already.
FileVersion Bases::FromSnapshot(const std::string& path, int64_t start_ns) {
  const FileVersion version = start().Lookup(path);
  const bool is_too_late = (version.has_content() && version.stamp.changed_ns > start_ns) ||
                           WasMovedIn(path, top_, start_ns, [this](const std::string& above) {
                             return start().Lookup(above);
                           });
  return is_too_late ? FileVersion::Unknown() : version;
}

FileVersion Bases::Capture(const std::string& path, FileVersion host, bool for_merging) {
  const FileVersion seen = host;
  if (!for_merging && host.has_content()) bytes_to_hash_ -= host.stamp.size + 4096;
  if (for_merging && host.stamp.size <= kLargestCopy)
    store_->AddFile(path, host).IgnoreError();
  else if (!for_merging && bytes_to_hash_ > 0)
    AddDigest(path, host).IgnoreError();
  return !host.is_hashed() || Examine(path).stamp == seen.stamp ? host : FileVersion::Unknown();
}

FileVersion Bases::Of(const std::string& path, const FileVersion& host, const FileVersion& workload,
                      bool copied_up) {
  if (const FileVersion* noted = noted_.Find(path)) return *noted;
  if (settled_) return {};
  const auto old = kept_->bases.find(path == top_ ? "." : path.substr(top_.size() + 1));
  const bool is_in_old_note = old != kept_->bases.end();
  // A note of version 1 has a folder only if the workload changed its mode.
  if (!kept_->bases.empty() && !is_in_old_note && workload.is_folder() && host.is_folder())
    return workload;
  const int64_t start_ns = is_in_old_note ? old->second.since_ns : StartOf(path);
  const bool existed = is_in_old_note ? old->second.existed : copied_up;
  const bool for_merging = S_ISREG(workload.mode) && S_ISREG(host.mode);
  if (IsAsAtStart(path, host, start_ns)) return Capture(path, host, for_merging);
  const FileVersion then = FromSnapshot(path, start_ns);
  if (then.exists()) return then;
  if (!then.is_unknown() || !host.exists()) return existed ? FileVersion::Unknown() : FileVersion();
  if (WasMovedIn(path, top_, start_ns, Examine)) return FileVersion::Unknown();
  // A folder whose names alone have changed has its mode still.
  const bool is_unchanged = host.stamp.changed_ns <= start_ns ||
                            (host.is_folder() && host.stamp.changed_ns == host.stamp.modified_ns);
  return is_unchanged ? Capture(path, host, for_merging) : FileVersion::Unknown();
}

std::vector<FileEntry> Bases::RefFilesOf(const std::string& git_folder) {
  const std::string marker = git_folder + "/refs";
  std::vector<FileEntry> files;
  const auto add = [&](const std::string& path, const FileVersion& version) {
    if (path == marker ? version.is_unknown()
                       : S_ISREG(version.mode) && HoldsRefs(path.substr(git_folder.size() + 1)))
      files.push_back({path, version});
  };
  if (const FileVersion* head = noted_.Find(git_folder + "/HEAD");
      head != nullptr && head->is_hashed()) {
    for (const auto& [path, version] : noted_.Within(git_folder)) add(path, version);
    return files;
  }
  const int64_t start_ns = kept_->bases.empty() ? kept_->last_start_ns : 0;
  const auto is_too_late = [start_ns](const FileEntry& file) {
    return file.version.stamp.changed_ns > start_ns;
  };
  if (start().Find(git_folder + "/HEAD") != nullptr) {
    for (const auto& [path, version] : start().Within(git_folder)) add(path, version);
  } else if (const absl::StatusOr<Fd> top = OpenWithoutLinks(AT_FDCWD, git_folder, O_PATH);
             top.ok()) {
    WalkTree(top->get(), [&](const std::string& name, const struct stat& info) {
      add(absl::StrCat(git_folder, "/", name), FileVersion::Of(info));
      return name != "objects" && name != "lfs" && name != "modules";
    }).IgnoreError();
    for (auto& [path, version] : files) store_->AddFile(path, version).IgnoreError();
  }
  if (std::ranges::any_of(files, is_too_late)) files.push_back({marker, FileVersion::Unknown()});
  return files;
}

absl::Status ReplaceBases(const ChangeLayer& layer, std::vector<FileEntry> bases) {
  ASSIGN_OR_RETURN(const Snapshot noted, Snapshot::Load(layer.bases_file()));
  bases.insert(bases.begin(), noted.entries().begin(), noted.entries().end());
  return Snapshot(std::move(bases)).Save(layer.bases_file());
}

}  // namespace picket
