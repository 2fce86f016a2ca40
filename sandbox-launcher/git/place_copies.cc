#include "sandbox-launcher/git/place_copies.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/stable_sort.h"
#include "base/walk.h"
#include "sandbox-launcher/git/held_settings.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/snapshots/snapshot.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

// The user's file rules, by their paths alone. Null without any.
absl::StatusOr<std::unique_ptr<Evaluator>> PathRulesOf(const Policy& policy,
                                                       const Anchors& anchors) {
  std::vector<Rule> rules;
  for (Rule rule : policy.rules) {
    if (rule.kind != PK_FILE || rule.built_in) continue;
    std::erase_if(rule.match.conditions,
                  [](const Condition& condition) { return condition.field != Field::kPath; });
    rules.push_back({.id = rule.id, .kind = PK_FILE, .match = std::move(rule.match)});
  }
  if (rules.empty()) return nullptr;
  ASSIGN_OR_RETURN(Tables tables, Compile(rules));
  return Evaluator::Create(std::move(tables), anchors);
}

std::string StampsOf(const std::string& path) {
  std::string stamps;
  const auto add = [&stamps](const FileStamp& stamp) {
    absl::StrAppend(&stamps, stamp.inode, " ", stamp.size, " ", stamp.changed_ns, " ");
  };
  add(Examine(path).stamp);
  if (const absl::StatusOr<Fd> top = OpenWithoutLinks(AT_FDCWD, path, O_PATH | O_DIRECTORY);
      top.ok()) {
    WalkTree(top->get(), [&add](const std::string& /*inner*/, const struct stat& info) {
      add(FileVersion::Of(info).stamp);
      return true;
    }).IgnoreError();
  }
  return stamps;
}

}  // namespace

bool PlaceCopies::NeedsReadOnly(const GitPlace& place, const PlaceFiles& files,
                                const MountPlan& mount_plan) {
  constexpr size_t kMostCopied = 32 << 20;
  size_t size = 0;
  for (const Copy& copy : copies_) {
    for (const auto& [path, file] : copy.originals) size += file.content.size();
  }
  const auto hits = [this](const std::string& path) {
    return path_rules_->Judge({.kind = PK_FILE, .path = path, .access = PK_WRITE}).rules;
  };
  for (const auto& [path, file] : files) {
    size += file.content.size();
    // A copy has a second path, which a rule that names the first would miss.
    if (file.is_opaque || size > kMostCopied ||
        (path_rules_ && !std::ranges::includes(hits(kCopies + path), hits(path))))
      return true;
  }
  const auto is_inside = [&place](const std::string& path) { return IsWithin(path, place.path); };
  return place.kind == GitPlace::Kind::kLink ||
         S_ISDIR(FileAt(files, place.path).mode) != (place.kind == GitPlace::Kind::kFolder) ||
         std::ranges::any_of(mount_plan.mounts,
                             [&](const PlannedMount& mount) {
                               return mount.path != place.path && is_inside(mount.path);
                             }) ||
         std::ranges::any_of(mount_plan.fences, [&](const Fence& fence) {
           return is_inside(fence.path) ||
                  (fence.type == Fence::Type::kReadOnly && IsWithin(place.path, fence.path));
         });
}

absl::StatusOr<std::vector<GitPlace>> PlaceCopies::Mount(std::vector<Request> requests,
                                                         const Policy& policy,
                                                         MountPlan& mount_plan) {
  std::vector<GitPlace> unmounted;
  if (requests.empty()) return unmounted;
  mount_plan_ = &mount_plan;
  ASSIGN_OR_RETURN(host_, Open("/", O_PATH));
  ASSIGN_OR_RETURN(path_rules_, PathRulesOf(policy, mount_plan.anchors));
  StableSort(requests, PathLess,
             [](const Request& request) -> const std::string& { return request.place.path; });
  std::string covered;
  for (Request& request : requests) {
    const GitPlace& place = request.place;
    if (!covered.empty() && IsWithin(place.path, covered)) continue;
    const UserRights rights(caller_);
    const FileVersion there = Examine(place.path);
    // A device, such as /dev/null, is nothing that the workload can fill.
    if (!placeholders_.Ensure(place.path, place.kind == GitPlace::Kind::kFolder).ok() ||
        (there.exists() && !there.is_folder() && !there.has_content())) {
      unmounted.push_back(place);
      continue;
    }
    covered = place.path;
    Copy copy{request, {}, StampsOf(place.path)};
    copy.originals = ReadPlace(host_, place.path);
    Fence::Type type =
        place.kind == GitPlace::Kind::kSettings ? Fence::Type::kLink : Fence::Type::kCopy;
    if (NeedsReadOnly(place, copy.originals, mount_plan)) type = Fence::Type::kReadOnly;
    if (mount_plan.Protect(place.path, type, request.git_folder) && type != Fence::Type::kReadOnly)
      copies_.push_back(std::move(copy));
  }
  RETURN_IF_ERROR(MakeTree(mount_plan));
  return unmounted;
}

absl::Status PlaceCopies::MakeTree(MountPlan& mount_plan) {
  if (copies_.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(tree_, MakeMemoryTree(mount_plan.uid, mount_plan.gid));
  mount_plan.Add(
      {PlannedMount::Type::kOwn, kCopies, true, Fd(fcntl(tree_.get(), F_DUPFD_CLOEXEC, 0))});
  const UserRights rights(mount_plan);
  for (const Copy& copy : copies_) {
    for (const auto& [path, file] : copy.originals)
      RETURN_IF_ERROR(WritePlaceFile(tree_, path, file));
  }
  return absl::OkStatus();
}

void PlaceCopies::Refresh() {
  for (Copy& copy : copies_) {
    const GitPlace& place = copy.request.place;
    const std::string on_host = roots_.OnHost(place.path);
    PlaceFiles now;
    {
      const UserRights rights(caller_);
      // The sandbox is frozen while it is absent. Waiting a turn lets git finish replacing it.
      const bool is_absent = !Examine(on_host).exists();
      if (std::exchange(copy.was_absent, is_absent) && is_absent &&
          place.kind != GitPlace::Kind::kSettings &&
          (copy.request.git_folder.empty() || IsGitFolder(roots_.OnHost(copy.request.git_folder))))
        placeholders_.Ensure(on_host, place.kind == GitPlace::Kind::kFolder).IgnoreError();
      const std::string stamps = StampsOf(on_host);
      if (is_absent || std::exchange(copy.stamps, stamps) == stamps) continue;
      for (auto& [path, file] : ReadPlace(host_, on_host))
        now[place.path + path.substr(on_host.size())] = std::move(file);
    }
    const UserRights rights(*mount_plan_);
    const PlaceFiles own = ReadPlace(tree_, place.path);
    for (const auto& [path, file] : copy.originals) now[path];
    for (const auto& [path, file] : now) {
      const PlaceFile original = FileAt(copy.originals, path);
      if (file != original && !file.is_opaque && !(path == place.path && S_ISLNK(file.mode)) &&
          (FileAt(own, path) == file ||
           (FileAt(own, path) == original &&
            WritePlaceFile(tree_, path, file, path == place.path).ok())))
        copy.originals[path] = file;
    }
  }
}

absl::Status PlaceCopies::CollectSettings(Copy& copy, const PlaceFile& after,
                                          std::vector<HeldChange>& held) const {
  const std::string& path = copy.request.place.path;
  const std::string on_host = roots_.OnHost(path);
  const PlaceFile host = FileAt(ReadPlace(host_, on_host), on_host);
  if (!S_ISREG(after.mode) || after.is_opaque || !S_ISREG(host.mode) || host.is_opaque)
    return Error("it is not a file of settings");
  copy.before_collecting = host;
  ASSIGN_OR_RETURN(std::optional<HeldChange> change,
                   HoldRiskySettings(caller_, on_host, FileAt(copy.originals, path), after, host));
  if (change) held.push_back(*std::move(change));
  return absl::OkStatus();
}

void PlaceCopies::Collect(std::vector<HeldChange>& held, std::vector<std::string>& warnings) {
  for (Copy& copy : copies_) {
    const GitPlace& place = copy.request.place;
    PlaceFiles own = [&] {
      const RootRights root;
      return ReadPlace(tree_, place.path);
    }();
    if (!FileAt(own, place.path).is_opaque) {
      for (const auto& [path, file] : copy.originals) own[path];
    }
    const UserRights rights(caller_);
    for (const auto& [path, file] : own) {
      PlaceFile original = FileAt(copy.originals, path);
      if (S_ISDIR(original.mode)) original = {};
      const PlaceFile after = S_ISDIR(file.mode) && !file.is_opaque ? PlaceFile() : file;
      const bool is_deleted = after.mode == 0;
      if (after == original || (is_deleted && (path == place.path || path.ends_with(".sample"))))
        continue;
      absl::Status kept =
          after.is_opaque ? Error("it is too large, or not a file") : absl::OkStatus();
      if (place.kind == GitPlace::Kind::kSettings) {
        kept = CollectSettings(copy, after, held);
      } else if (kept.ok()) {
        held.push_back({roots_.OnHost(path), std::move(original), after});
      }
      if (!kept.ok())
        warnings.push_back(
            absl::StrCat("did not keep the workload's ", path, ": ", kept.message()));
    }
  }
}

void PlaceCopies::RemovePlaceholders() {
  const UserRights rights(caller_);
  placeholders_.RemoveAll([this](const std::string& path) { return roots_.OnHost(path); });
}

PlaceFiles PlaceCopies::BeforeCollecting() const {
  PlaceFiles places;
  for (const Copy& copy : copies_) places[copy.request.place.path] = copy.before_collecting;
  return places;
}

PlaceFiles PlaceCopies::Originals() const {
  PlaceFiles all;
  for (const Copy& copy : copies_) all.insert(copy.originals.begin(), copy.originals.end());
  return all;
}

}  // namespace picket
