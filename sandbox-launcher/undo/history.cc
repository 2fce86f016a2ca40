#include "sandbox-launcher/undo/history.h"

#include <absl/strings/str_format.h>
#include <fcntl.h>
#include <sys/file.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "audit/trail/node_key.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "policy/parse/values.h"
#include "sandbox-launcher/git/host_repository.h"
#include "sandbox-launcher/snapshots/snapshot.h"

namespace picket {

namespace {

constexpr int kHistoryVersion = 1;

std::string RunsOf(const ContentStore& store, const std::string& sandbox) {
  return absl::StrCat(store.path(), "/", kStoredRuns, "/", sandbox);
}

Action ActionOf(const nlohmann::json& note) {
  Action action{note["kind"], note["finished"], note["workspace"], note["trail"], note["roots"]};
  for (const nlohmann::json& ref : note["refs"])
    action.refs.push_back({ref[0], ref[1], ref[2], ref[3]});
  return action;
}

}  // namespace

absl::StatusOr<RunHistory> RunHistory::Claim(const ContentStore& store, const std::string& sandbox,
                                             int64_t start_ns) {
  RETURN_IF_ERROR(store.Folder(kStoredRuns).status());
  const std::string runs = RunsOf(store, sandbox);
  RETURN_IF_ERROR(MakeFolder(runs, 0700));
  const std::string name = absl::StrFormat("%020d", start_ns);
  if (const std::vector<std::string> names = ListFolder(runs); names.empty() || names.back() < name)
    RETURN_IF_ERROR(MakeFolder(absl::StrCat(runs, "/", name), 0700));
  ASSIGN_OR_RETURN(RunHistory history, Find(store, sandbox));
  RETURN_IF_ERROR(history.Lock());
  return history;
}

absl::StatusOr<RunHistory> RunHistory::Find(const ContentStore& store, const std::string& sandbox,
                                            size_t earlier) {
  const std::vector<std::string> names = IsIdentifier(sandbox) && sandbox[0] != '.'
                                             ? ListFolder(RunsOf(store, sandbox))
                                             : std::vector<std::string>();
  if (earlier >= names.size()) return NoSuchRun(sandbox, names.size());
  RunHistory history;
  history.sandbox_ = sandbox;
  history.path_ = absl::StrCat(RunsOf(store, sandbox), "/", names[names.size() - 1 - earlier]);
  return history;
}

absl::Status RunHistory::NoSuchRun(const std::string& sandbox, size_t runs) {
  return absl::NotFoundError(absl::StrCat(
      Quoted(sandbox), " has ", runs == 0 ? "nothing" : "only " + Counted(runs, "run"),
      " to undo; copies are made by `run --undo` and by `apply`, and kept for 14 days"));
}

std::vector<std::string> RunHistory::Sandboxes(const Caller& caller) {
  return ListFolder(absl::StrCat(ContentStore::PathOf(caller), "/", kStoredRuns));
}

absl::Status RunHistory::Lock() {
  ASSIGN_OR_RETURN(lock_, Open(path_, O_RDONLY | O_DIRECTORY));
  return flock(lock_.get(), LOCK_EX | LOCK_NB) == 0
             ? absl::OkStatus()
             : Error(Quoted(sandbox_),
                     " is in use: the sandbox is still running, or another command");
}

std::string RunHistory::FileOf(size_t number, absl::string_view part) const {
  return absl::StrCat(path_, "/", number, ".", part, part == "note" ? ".cbor" : kEntriesSuffix);
}

std::string RunHistory::start_file() const { return absl::StrCat(path_, "/start", kEntriesSuffix); }

absl::StatusOr<std::vector<Action>> RunHistory::Load() const {
  std::vector<Action> actions;
  for (size_t number = 1;; ++number) {
    const absl::StatusOr<std::string> bytes = ReadFile(FileOf(number, "note"), 1 << 30);
    if (absl::IsNotFound(bytes.status())) return actions;
    RETURN_IF_ERROR(bytes.status());
    absl::Status damaged = Error(FileOf(number, "note"), " is damaged, or of a newer Picket");
    const nlohmann::json note = nlohmann::json::from_cbor(*bytes, true, false);
    if (!note.is_object() || note.value("v", 0) != kHistoryVersion) return damaged;
    Action& action = actions.emplace_back(ActionOf(note));
    action.number = number;
    if (action.kind == Action::Kind::kRun && !action.finished) continue;
    ASSIGN_OR_RETURN(std::vector<FileEntry> before, LoadEntries(FileOf(number, "before")));
    ASSIGN_OR_RETURN(const std::vector<FileEntry> after, LoadEntries(FileOf(number, "after")));
    if (before.size() != after.size()) return damaged;
    for (size_t i = 0; i < before.size(); ++i)
      action.edits.push_back({std::move(before[i].path), before[i].version, after[i].version});
  }
}

// As CBOR, since a path may hold any bytes.
absl::Status RunHistory::SaveNote(const Action& action) const {
  nlohmann::json note = {{"v", kHistoryVersion},           {"kind", action.kind},
                         {"finished", action.finished},    {"workspace", action.workspace},
                         {"trail", action.trail},          {"roots", action.roots},
                         {"refs", nlohmann::json::array()}};
  for (const RefUpdate& ref : action.refs)
    note["refs"].push_back({ref.git_folder, ref.name, ref.from, ref.to});
  std::string bytes;
  nlohmann::json::to_cbor(note, bytes);
  return ReplaceFile(FileOf(action.number, "note"), bytes, 0600);
}

absl::Status RunHistory::Save(Action& action) const {
  if (action.number == 0) {
    while (access(FileOf(++action.number, "note").c_str(), F_OK) == 0) {
    }
  }
  if (action.kind == Action::Kind::kRun && !action.finished) return SaveNote(action);
  std::vector<FileEntry> before;
  std::vector<FileEntry> after;
  for (const FileEdit& edit : action.edits) {
    before.push_back({edit.path, edit.before});
    after.push_back({edit.path, edit.after});
  }
  RETURN_IF_ERROR(SaveEntries(FileOf(action.number, "before"), before));
  RETURN_IF_ERROR(SaveEntries(FileOf(action.number, "after"), after));
  return SaveNote(action);
}

absl::Status RunHistory::MarkFinished(Action& action) const {
  action.finished = true;
  return SaveNote(action);
}

absl::Status RunHistory::Begin(const Caller& caller, ContentStore& store, Action& action) const {
  for (FileEdit& edit : action.edits) {
    // One that has gone meanwhile fails by itself.
    if (const absl::Status copied = store.AddFile(edit.path, edit.before);
        !copied.ok() && !absl::IsNotFound(copied))
      return Error("changed nothing, for want of a copy of ", edit.path, ": ", copied.message());
  }
  RETURN_IF_ERROR(Save(action));
  RETURN_IF_ERROR(SaveDroppedObjects(caller, action));
  return Check(syncfs(lock_.get()), "cannot store ", path_);
}

absl::Status RunHistory::SaveDroppedObjects(const Caller& caller, const Action& action) const {
  std::set<std::string> folders;
  for (const RefUpdate& update : action.refs) folders.insert(update.git_folder);
  for (const std::string& folder : folders) {
    ASSIGN_OR_RETURN(const auto repository, HostRepository::Open(caller, folder, action.workspace));
    ASSIGN_OR_RETURN(const std::optional<Fd> pack, repository.PackWhatIsDropped(action.refs));
    if (!pack) continue;
    ASSIGN_OR_RETURN(const std::string bytes, ReadAll(pack->get(), "a pack", SIZE_MAX));
    RETURN_IF_ERROR(ReplaceFile(
        absl::StrCat(path_, "/", Sha256(folder), ".", action.number, ".pack"), bytes, 0600));
  }
  return absl::OkStatus();
}

std::vector<std::string> RunHistory::PacksOf(const std::string& git_folder) const {
  std::vector<std::string> packs;
  for (const std::string& name : ListFolder(path_)) {
    if (name.starts_with(Sha256(git_folder))) packs.push_back(absl::StrCat(path_, "/", name));
  }
  return packs;
}

}  // namespace picket
