#include "sandbox-launcher/workspace/persistent_state.h"

#include <absl/strings/match.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "base/walk.h"
#include "policy/parse/values.h"
#include "sandbox-launcher/user_rights.h"

namespace picket {

namespace {

constexpr int kKeptVersion = 2;
constexpr const char* kKeptNote = "/note.cbor";
// Beside a user's kept folders: what the user has removed, but only root can delete.
constexpr const char* kLeftovers = ".leftovers";

absl::Status MakeFolderOf(const std::string& path, uid_t uid, gid_t gid) {
  if (mkdir(path.c_str(), 0700) != 0)
    return errno == EEXIST ? absl::OkStatus() : ErrnoError("cannot make ", path);
  return Check(lchown(path.c_str(), uid, gid), "cannot hand over ", path);
}

// An overlay can leave files of root's in `bin`. They wait in `user_folder` for the user's next
// run.
absl::Status EmptyBin(const std::string& bin, const std::string& user_folder) {
  absl::Status removed = RemoveTree(bin);
  if (removed.ok() || geteuid() == 0) return removed;
  const std::string leftovers = absl::StrCat(user_folder, "/", kLeftovers);
  RETURN_IF_ERROR(MakeFolder(leftovers, 0700));
  std::string place = leftovers + "/XXXXXX";
  return mkdtemp(place.data()) != nullptr && rename(bin.c_str(), place.c_str()) == 0
             ? absl::OkStatus()
             : removed;
}

}  // namespace

std::string PersistentState::FolderOf(const Caller& caller) {
  return absl::StrCat(caller.state.kept(), "/", caller.uid);
}

absl::Status PersistentState::MakeFolderFor(const Caller& caller) {
  const RootRights root;
  RETURN_IF_ERROR(MakeFolder(caller.state.kept(), 0755));
  return MakeFolderOf(FolderOf(caller), caller.uid, caller.gid);
}

absl::StatusOr<PersistentState> PersistentState::Claim(const Caller& caller,
                                                       const std::string& name, bool shared) {
  RETURN_IF_ERROR(MakeFolderFor(caller));
  RETURN_IF_ERROR(MakeFolderOf(absl::StrCat(FolderOf(caller), "/", name), caller.uid, caller.gid));
  RemoveTree(absl::StrCat(FolderOf(caller), "/", kLeftovers)).IgnoreError();
  ASSIGN_OR_RETURN(PersistentState kept, Find(caller, name));
  RETURN_IF_ERROR(kept.Lock(shared));
  return kept;
}

absl::StatusOr<PersistentState> PersistentState::Find(const Caller& caller,
                                                      const std::string& name) {
  PersistentState kept;
  kept.name_ = name;
  const std::optional<std::string> path = IsIdentifier(name) && name[0] != '.'
                                              ? RealPath(absl::StrCat(FolderOf(caller), "/", name))
                                              : std::nullopt;
  if (!path)
    return absl::NotFoundError(
        absl::StrCat("nothing is kept as ", Quoted(name), "; `picket ps --all` lists what is"));
  kept.path_ = *path;
  kept.uid_ = caller.uid;
  kept.gid_ = caller.gid;
  RETURN_IF_ERROR(kept.Load());
  return kept;
}

std::vector<std::string> PersistentState::Names(const Caller& caller) {
  std::vector<std::string> names = ListFolder(FolderOf(caller));
  std::erase_if(names, [](const std::string& name) { return name[0] == '.'; });
  return names;
}

absl::Status PersistentState::Lock(bool shared) {
  ASSIGN_OR_RETURN(lock_, Open(path_, O_RDONLY));
  if (flock(lock_.get(), (shared ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0)
    return absl::UnavailableError(absl::StrCat(
        Quoted(name_), " is in use: a sandbox is running already, or another command"));
  return Load();
}

absl::Status PersistentState::Load() {
  const absl::StatusOr<std::string> bytes = ReadFile(path_ + kKeptNote, 1 << 30);
  if (absl::IsNotFound(bytes.status())) return absl::OkStatus();
  RETURN_IF_ERROR(bytes.status());
  const nlohmann::json note = nlohmann::json::from_cbor(*bytes, true, false);
  if (!note.is_object() || note.value("v", 0) < 1 || note["v"] > kKeptVersion)
    return Error(path_, kKeptNote, " is damaged, or of a newer Picket");
  workspace = note["workspace"];
  last_start_ns = note["last_start_ns"];
  git_folder = note.value("git_folder", "");
  settled = note.value("settled", false);
  trails = note["trails"];
  for (const nlohmann::json& basis : note["bases"]) bases[basis[0]] = {basis[1], basis[2]};
  return absl::OkStatus();
}

// As CBOR, since a path may hold any bytes.
absl::Status PersistentState::Save() const {
  nlohmann::json note = {{"v", kKeptVersion},
                         {"workspace", workspace},
                         {"last_start_ns", last_start_ns},
                         {"git_folder", git_folder},
                         {"settled", settled},
                         {"trails", trails},
                         {"bases", nlohmann::json::array()}};
  for (const auto& [path, basis] : bases)
    note["bases"].push_back({path, basis.since_ns, basis.existed});
  std::string bytes;
  nlohmann::json::to_cbor(note, bytes);
  const std::string draft = path_ + "/note.draft";
  ASSIGN_OR_RETURN(const Fd file, Open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600));
  RETURN_IF_ERROR(WriteAll(file.get(), bytes));
  if (fchown(file.get(), uid_, gid_) != 0 || fsync(file.get()) != 0 ||
      rename(draft.c_str(), (path_ + kKeptNote).c_str()) != 0)
    return ErrnoError("cannot save ", path_, kKeptNote);
  return absl::OkStatus();
}

absl::StatusOr<std::string> PersistentState::Part(const std::string& part) const {
  std::string folder = absl::StrCat(path_, "/", part);
  RETURN_IF_ERROR(MakeFolderOf(folder, uid_, gid_));
  return folder;
}

bool PersistentState::Has(const std::string& part) const {
  return access(absl::StrCat(path_, "/", part).c_str(), F_OK) == 0;
}

bool PersistentState::HasPending() const { return Has(kChangesPart) || Has(kHeldPart); }

std::vector<std::string> PersistentState::Parts() const {
  std::vector<std::string> parts = ListFolder(path_);
  std::erase_if(parts, [](const std::string& name) {
    return absl::StartsWith(name, "note.") || name[0] == '.';
  });
  return parts;
}

// Each goes by a rename first, so that an interruption leaves no half of it in use.
absl::Status PersistentState::RemoveParts(const std::vector<std::string>& parts) {
  const std::string bin = path_ + "/.removed";
  RETURN_IF_ERROR(EmptyBin(bin, ParentOf(path_)));
  for (const std::string& part : parts) {
    if (!Has(part)) continue;
    RETURN_IF_ERROR(Check(rename(absl::StrCat(path_, "/", part).c_str(), bin.c_str()),
                          "cannot remove ", path_, "/", part));
    RETURN_IF_ERROR(EmptyBin(bin, ParentOf(path_)));
  }
  if (!Has(kChangesPart)) {
    bases.clear();
    git_folder.clear();
  }
  if (!HasPending()) {
    unlink((path_ + kKeptNote).c_str());
    trails.clear();
  }
  return Parts().empty() ? RemoveTree(path_) : absl::OkStatus();
}

absl::Status RemoveTree(const std::string& path) {
  if (const absl::StatusOr<Fd> top = Open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW); top.ok()) {
    fchmod(top->get(), 0700);
    WalkTree(top->get(), [&top](const std::string& inner, const struct stat& info) {
      // An overlay may have left an empty folder of root's, which its user cannot open.
      if (S_ISDIR(info.st_mode) && unlinkat(top->get(), inner.c_str(), AT_REMOVEDIR) != 0)
        std::ignore = fchmodat(top->get(), inner.c_str(), 0700, AT_SYMLINK_NOFOLLOW);
      return true;
    }).IgnoreError();
  }
  std::error_code error;
  std::filesystem::remove_all(path, error);
  return error ? Error("cannot remove ", path, ": ", error.message()) : absl::OkStatus();
}

}  // namespace picket
