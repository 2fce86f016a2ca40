#include "sandbox-launcher/settings/kept_copies.h"

#include <re2/re2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>

#include "absl/strings/match.h"
#include "audit/trail/node_key.h"
#include "base/child.h"
#include "base/files.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/network/placeholder.h"
#include "sandbox-launcher/settings/document.h"

namespace picket {
namespace {

constexpr size_t kMaxKeptFileBytes = 64 << 20;

// Reaches files by their paths in the sandbox, and follows no link.
class KeptFolder {
 public:
  explicit KeptFolder(const PlannedMount& mount) : mount_(mount) {}

  absl::StatusOr<Fd> Open(const std::string& path, int flags) const {
    if (!IsWithin(path, mount_.path)) return Error(path, " is outside ", mount_.path);
    return Own(OpenResolving(mount_.tree.get(), "." + path.substr(mount_.path.size()), flags,
                             RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH)
                   .Release(),
               "cannot open ", path);
  }

  bool HasFile(const std::string& path) const {
    struct stat info{};
    return fstat(Open(path, O_PATH).value_or(Fd()).get(), &info) == 0 && S_ISREG(info.st_mode);
  }

  absl::StatusOr<std::string> Read(const std::string& path,
                                   size_t limit = kMaxKeptFileBytes) const {
    ASSIGN_OR_RETURN(const Fd file, Open(path, O_RDONLY | O_NONBLOCK));
    return ReadAll(file.get(), path, limit);
  }

  // By a rename, since another sandbox may be reading it.
  absl::Status Write(const std::string& path, absl::string_view content, mode_t mode) const {
    ASSIGN_OR_RETURN(
        const Fd folder,
        MkdirAllAt(mount_.tree.get(), ParentOf(path).substr(mount_.path.size()), -1, -1));
    const std::string draft = absl::StrCat(".picket-", arc4random());
    ASSIGN_OR_RETURN(const Fd file, Own(openat(folder.get(), draft.c_str(),
                                               O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode),
                                        "cannot write in ", ParentOf(path)));
    absl::Status written = WriteAll(file.get(), content);
    if (written.ok())
      written = Check(renameat(folder.get(), draft.c_str(), folder.get(), NameOf(path).c_str()),
                      "cannot replace ", path);
    if (!written.ok()) unlinkat(folder.get(), draft.c_str(), 0);
    return written;
  }

  // Also the folders above it that this leaves empty.
  void Remove(std::string path) const {
    for (int flags = 0; path != mount_.path; path = ParentOf(path), flags = AT_REMOVEDIR) {
      const Fd folder = Open(ParentOf(path), O_PATH).value_or(Fd());
      if (unlinkat(folder.get(), NameOf(path).c_str(), flags) != 0) return;
    }
  }

  // Returns the new name.
  absl::StatusOr<std::string> SetAside(const std::string& path) const {
    constexpr int kMostAside = 1000;
    ASSIGN_OR_RETURN(const Fd folder, Open(ParentOf(path), O_PATH));
    for (int number = 1; number <= kMostAside; ++number) {
      std::string name = absl::StrCat(NameOf(path), ".~", number, "~");
      if (renameat2(folder.get(), NameOf(path).c_str(), folder.get(), name.c_str(),
                    RENAME_NOREPLACE) == 0)
        return name;
      if (errno != EEXIST) break;
    }
    return ErrnoError("cannot rename ", path);
  }

 private:
  const PlannedMount& mount_;
};

// What was last brought in from the host.
struct LastCopy {
  std::string entry;
  std::string hash;
  bool executable = false;
  std::optional<std::string> document;  // its text

  bool operator==(const LastCopy&) const = default;
};
using LastCopies = std::map<std::string, LastCopy>;

// As JSON's own types, whose parser does not recurse. Whatever is malformed counts as unknown.
LastCopies ParseLastCopies(const std::string& text, const std::string& top) {
  LastCopies copies;
  const nlohmann::json list = nlohmann::json::parse(text, nullptr, false);
  if (!list.is_array()) return copies;
  for (const nlohmann::json& row : list) {
    if (!row.is_array() || row.size() != 5 || !row[0].is_string() || !row[1].is_string() ||
        !row[2].is_string())
      continue;
    LastCopy& copy = copies[AbsolutePath(row[0].get<std::string>(), top)];
    copy = {row[1], row[2], row[3] == true};
    if (row[4].is_string()) copy.document = row[4];
  }
  return copies;
}

std::string PrintLastCopies(const LastCopies& copies, const std::string& top) {
  nlohmann::json list = nlohmann::json::array();
  for (const auto& [path, copy] : copies) {
    if (path.size() <= top.size()) continue;
    list.push_back({path.substr(top.size() + 1), copy.entry, copy.hash, copy.executable,
                    copy.document ? nlohmann::json(*copy.document) : nlohmann::json()});
  }
  return list.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// In a child, since a workload's document can be made to take very long.
absl::StatusOr<std::string> MergeDocuments(const std::string& path, const std::string& before,
                                           const std::string& after, const std::string& own) {
  constexpr unsigned kMostSeconds = 10;
  ASSIGN_OR_RETURN(const Fd output, MemoryFile("picket-settings", ""));
  RETURN_IF_ERROR(RunInChild([&]() -> absl::Status {
    alarm(kMostSeconds);
    ASSIGN_OR_RETURN(const Json changed, ParseDocument(path, after));
    ASSIGN_OR_RETURN(Json merged, ParseDocument(path, own));
    ApplyChanges(ParseDocument(path, before).value_or(Json::object()), changed, merged);
    return WriteAll(output.get(), PrintDocument(path, merged));
  }));
  lseek(output.get(), 0, SEEK_SET);
  return ReadAll(output.get(), path, kMaxKeptFileBytes);
}

absl::Status UpdateCopy(const KeptFolder& folder, const SettingsCopy& copy, const LastCopy& last,
                        std::vector<std::string>& notes) {
  const auto& [path, content, executable] = copy.file;
  const mode_t mode = executable ? 0700 : 0600;
  const absl::StatusOr<std::string> own = folder.Read(path);
  if (absl::IsNotFound(own.status()) ||
      (own.ok() && (*own == content || Sha256(*own) == last.hash)))
    return folder.Write(path, content, mode);
  if (own.ok() && copy.is_document) {
    const auto merged = MergeDocuments(path, last.document.value_or(""), content, *own);
    if (merged.ok()) return folder.Write(path, *merged, mode);
  }
  ASSIGN_OR_RETURN(const std::string aside, folder.SetAside(path));
  notes.push_back(absl::StrCat("the host's ", path, " replaces the sandbox's own, which is now ",
                               aside, " there"));
  return folder.Write(path, content, mode);
}

// What the workload has changed stays.
absl::Status WithdrawCopy(const KeptFolder& folder, const std::string& path, const LastCopy& last) {
  const absl::StatusOr<std::string> own = folder.Read(path);
  if (!own.ok()) return absl::OkStatus();
  if (Sha256(*own) == last.hash) {
    folder.Remove(path);
  } else if (last.document) {
    ASSIGN_OR_RETURN(const std::string merged, MergeDocuments(path, *last.document, "", *own));
    return folder.Write(path, merged, 0600);
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> UpdateKeptCopies(const PlannedMount& kept,
                                          std::span<const SettingsCopy> copies,
                                          std::span<const SettingsRequest> entries) {
  const KeptFolder folder(kept);
  const std::string list = kept.path + "/.picket-settings";
  const LastCopies before = ParseLastCopies(folder.Read(list).value_or(""), kept.path);
  LastCopies after;
  std::vector<std::string> notes;
  const auto check = [&notes](const std::string& path, const absl::Status& status) {
    if (!status.ok())
      notes.push_back(absl::StrCat("warning: the sandbox's ", path,
                                   " does not follow the host's: ", status.message()));
    return status.ok();
  };
  for (const SettingsCopy& copy : copies)
    after[copy.file.path] = {copy.entry, Sha256(copy.file.content), copy.file.executable,
                             copy.is_document ? std::optional(copy.file.content) : std::nullopt};
  // First, since a file may have made way for a folder.
  for (const auto& [path, last] : before) {
    if (after.contains(path)) continue;
    if (std::ranges::count(entries, last.entry, &SettingsRequest::path) == 0) {
      after[path] = last;
    } else {
      check(path, WithdrawCopy(folder, path, last));
    }
  }
  for (const SettingsCopy& copy : copies) {
    const std::string& path = copy.file.path;
    const LastCopy last = before.contains(path) ? before.at(path) : LastCopy();
    const bool is_current = last.hash == after[path].hash &&
                            last.executable == copy.file.executable && folder.HasFile(path);
    if (!is_current && !check(path, UpdateCopy(folder, copy, last, notes))) after[path] = last;
  }
  if (after != before) check(list, folder.Write(list, PrintLastCopies(after, kept.path), 0600));
  return notes;
}

absl::Status RenewSavedPlaceholders(const PlannedMount& kept, const std::string& folder,
                                    std::span<const Secret> secrets) {
  constexpr size_t kLargestLogin = 4096;
  const KeptFolder files(kept);
  const Fd place = files.Open(folder, O_PATH | O_DIRECTORY).value_or(Fd());
  if (!place.valid()) return absl::OkStatus();
  for (const std::string& name : ListFolder(PathOfFd(place.get()))) {
    if (!absl::EndsWith(name, ".json")) continue;
    const std::string path = absl::StrCat(folder, "/", name);
    const std::string saved = files.Read(path, kLargestLogin).value_or("");
    if (!absl::StrContains(saved, "\"picket-")) continue;
    std::string renewed = saved;
    for (const Secret& secret : secrets) {
      const RE2 field(
          absl::StrCat("(\"", RE2::QuoteMeta(secret.name), R"("\s*:\s*"))", kPlaceholderPattern));
      RE2::GlobalReplace(&renewed, field, "\\1" + secret.placeholder);
    }
    if (renewed != saved) RETURN_IF_ERROR(files.Write(path, renewed, 0600));
  }
  return absl::OkStatus();
}

}  // namespace picket
