#include "sandbox-launcher/git/place_check.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/stable_sort.h"
#include "sandbox-launcher/git/held_settings.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/snapshots/tree_writer.h"
#include "sandbox-launcher/snapshots/writable_parent.h"

namespace picket {

namespace {

bool IsCovered(const std::set<std::string>& places, const std::string& path) {
  for (std::string above = path; above != "/"; above = ParentOf(above)) {
    if (places.contains(above)) return true;
  }
  return false;
}

}  // namespace

absl::Status PutOnHost(const std::string& path, const PlaceFile& file) {
  const std::array edit = {FileEdit{path, Examine(path), {.mode = file.mode}}};
  return CarryOut(edit, [&file](const FileEdit& /*edit*/) {
    return MemoryFile("picket-place", file.content);
  })[0];
}

absl::StatusOr<std::string> SetAside(const std::string& path) {
  ASSIGN_OR_RETURN(Fd opened, OpenWithoutLinks(AT_FDCWD, ParentOf(path), O_PATH));
  const WritableParent folder(std::move(opened));
  std::string name = NameOf(path) + ".held";
  while (renameat2(folder.fd(), NameOf(path).c_str(), folder.fd(), name.c_str(),
                   RENAME_NOREPLACE) != 0) {
    if (errno != EEXIST) return ErrnoError("cannot set ", path, " aside");
    name = absl::StrCat(NameOf(path), ".", arc4random(), ".held");
  }
  return name;
}

PlaceCheck::PlaceCheck(const Caller& caller, const WritableRoots& roots)
    : caller_(caller), roots_(roots), host_(Open("/", O_PATH).value_or(Fd())) {
  for (const std::string& root : roots.paths()) NoteFolder(root);
}

// With the time of its making, since inode numbers are used again.
std::optional<PlaceCheck::Identity> PlaceCheck::IdentityOf(const std::string& folder) {
  struct statx info{};
  if (statx(AT_FDCWD, folder.c_str(), AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &info) != 0)
    return std::nullopt;
  return Identity{info.stx_dev_major, info.stx_dev_minor, info.stx_ino, info.stx_btime.tv_sec,
                  info.stx_btime.tv_nsec};
}

void PlaceCheck::NoteFolder(const std::string& folder) {
  if (const std::optional<Identity> identity = IdentityOf(folder))
    folders_.emplace(*identity, folder);
}

bool PlaceCheck::IsKnown(const std::string& folder) const {
  const std::optional<Identity> identity = IdentityOf(folder);
  return identity && folders_.contains(*identity);
}

void PlaceCheck::NoteRepository(const Repository& repository) {
  for (const std::string& folder : {repository.top, repository.own, repository.common})
    NoteFolder(folder);
}

void PlaceCheck::NoteUnmounted(const GitPlace& place) {
  if (!unmounted_.insert(place.path).second) return;
  PlaceFiles files = ReadPlace(host_, place.path);
  std::erase_if(files, [](const auto& file) { return file.first.ends_with(".sample"); });
  AddFamiliar(files);
  baseline_.merge(files);
}

void PlaceCheck::AddFamiliar(const PlaceFiles& files) {
  for (const auto& [path, file] : files) {
    if (!file.is_opaque && !path.ends_with(".sample"))
      familiar_.emplace(NameOf(path), file.content);
  }
}

// The workload or the user may have moved the repository. A new one has no earlier path.
std::optional<std::string> PlaceCheck::EarlierPathOf(const Repository& repository,
                                                     const std::string& path) const {
  for (std::string above = path; above != "/"; above = ParentOf(above)) {
    const std::optional<Identity> identity = IdentityOf(above);
    if (const auto known = identity ? folders_.find(*identity) : folders_.end();
        known != folders_.end())
      return known->second + path.substr(above.size());
    if (above == repository.top || above == repository.own || above == repository.common) break;
  }
  return std::nullopt;
}

bool PlaceCheck::MayBeWorkloads(const std::string& path) {
  if (!writes_) writes_.emplace(trail_);
  const std::string inside = roots_.InSandbox(path);
  return writes_->MayHaveChangedByStealth(inside, roots_.RootOf(inside));
}

absl::Status PlaceCheck::Run(std::vector<Repository> repositories, GitPlaceFinder& finder,
                             const std::string& trail, std::vector<HeldChange>& held) {
  trail_ = trail;
  held_ = &held;
  for (const std::string& folder : finder.TemplateHooks())
    AddFamiliar(ReadPlace(host_, RealPath(folder).value_or(folder)));
  // A place that two share goes by the one that was there before.
  StableSort(repositories, std::less(),
             [this](const Repository& each) { return !IsKnown(each.own); });
  repositories.emplace_back();
  absl::Status checked;
  std::set<std::string> seen;
  for (const Repository& repository : repositories) {
    // Taking a link or a setting out changes which the other places are.
    for (bool again = true; std::exchange(again, false);) {
      std::vector<GitPlace> places =
          repository.own.empty() ? finder.OfUser() : finder.Of(repository);
      StableSort(places, std::less(), &GitPlace::kind);
      for (auto place = places.begin(); place != places.end() && !again; ++place) {
        const size_t before = held.size();
        if (seen.insert(place->path).second) checked.Update(CheckPlace(repository, *place));
        again = held.size() > before;
      }
    }
  }
  return checked;
}

absl::Status PlaceCheck::CheckPlace(const Repository& repository, const GitPlace& place) {
  if (roots_.RootOf(roots_.InSandbox(place.path)).empty()) return absl::OkStatus();
  const std::optional<std::string> earlier = EarlierPathOf(repository, place.path);
  if (earlier && IsCovered(mounted_, *earlier)) return absl::OkStatus();
  const bool has_baseline = earlier && IsCovered(unmounted_, *earlier);
  absl::Status checked;
  for (const auto& [path, file] : ReadPlace(host_, place.path)) {
    PlaceFile old =
        has_baseline ? FileAt(baseline_, *earlier + path.substr(place.path.size())) : PlaceFile();
    const bool is_inert = (S_ISDIR(file.mode) && !file.is_opaque) || path.ends_with(".sample") ||
                          path.ends_with(".held");
    if (is_inert || file == old ||
        (old.mode == 0 && place.kind != GitPlace::Kind::kSettings &&
         familiar_.contains({NameOf(path), file.content})) ||
        !MayBeWorkloads(path))
      continue;
    if (S_ISDIR(old.mode)) old = {};
    checked.Update(Hold(place, {path, std::move(old), file}, has_baseline));
  }
  return checked;
}

// What has no baseline may be the user's in part, so the host keeps that too, under another name.
absl::Status PlaceCheck::Hold(const GitPlace& place, HeldChange change, bool has_baseline) {
  const std::string& path = change.path;
  const bool is_whole = !change.base.is_opaque && !change.workload.is_opaque;
  const bool are_settings = is_whole && place.kind == GitPlace::Kind::kSettings &&
                            S_ISREG(change.workload.mode) && !S_ISLNK(change.base.mode);
  if (are_settings) {
    const auto changes = CompareGitSettings(caller_, change.base.content, change.workload.content);
    if (changes.ok() && changes->risky.empty()) return absl::OkStatus();
  }
  if (!has_baseline || !is_whole) {
    ASSIGN_OR_RETURN(const std::string name, SetAside(path));
    change.detail = "also as " + name;
  }
  if (change.base.is_opaque) change.base = {};
  if (are_settings) {
    absl::StatusOr<std::optional<HeldChange>> risky =
        HoldRiskySettings(caller_, path, change.base, change.workload, change.base);
    if (const std::optional<HeldChange> held = risky.value_or(std::nullopt)) {
      held_->push_back(*held);
      if (!change.detail.empty()) absl::StrAppend(&held_->back().detail, "; ", change.detail);
      return absl::OkStatus();
    }
  }
  if (change.base.mode != 0 || Examine(path).exists())
    RETURN_IF_ERROR(PutOnHost(path, change.base));
  held_->push_back(std::move(change));
  return absl::OkStatus();
}

}  // namespace picket
