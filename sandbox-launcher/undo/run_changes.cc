#include "sandbox-launcher/undo/run_changes.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "audit/trail/pieces.h"
#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/snapshots/scan.h"
#include "sandbox-launcher/undo/snapshot_diff.h"
#include "sandbox-launcher/workspace/shown_path.h"
#include "sandbox-launcher/workspace/trail_writes.h"

namespace picket {

namespace {

class RunSorter {
 public:
  RunSorter(const Caller& caller, ContentStore& store, const Action& run)
      : caller_(caller), store_(store), run_(run), writes_(run.trail) {}

  RunChanges Sort() && {
    changes_.tells_user_from_workload = writes_.is_complete();
    for (const FileEdit& edit : run_.edits) {
      if (NameOf(edit.path) == "HEAD" && AddRepository(ParentOf(edit.path)).ok())
        repositories_.push_back(ParentOf(edit.path));
    }
    for (const FileEdit& edit : run_.edits) {
      if (IsIndexThatStaysAsRefsMove(edit)) {
        changes_.edits.push_back(edit);
        continue;
      }
      if (AreSame(edit.before, edit.after) || edit.before.is_left_out() ||
          edit.before.is_unknown() ||
          (edit.after.state == FileVersion::State::kIgnored && !edit.before.exists()) ||
          IsLeftToGit(edit))
        continue;
      if (IsWorkloads(edit))
        AddEdit(edit, changes_.edits);
      else if (!edit.after.is_unknown())
        AddEdit(edit, changes_.users_edits);
    }
    return std::move(changes_);
  }

 private:
  std::span<const FileEdit> Within(const std::string& folder) const {
    const auto first = std::ranges::lower_bound(run_.edits, folder, PathLess, &FileEdit::path);
    return {first, std::partition_point(first, run_.edits.end(), [&folder](const FileEdit& edit) {
              return IsWithin(edit.path, folder);
            })};
  }

  bool Stayed(const std::string& path) const {
    const std::span<const FileEdit> found = Within(path);
    return !found.empty() && found[0].path == path && found[0].before.exists() &&
           found[0].after.exists() && !found[0].after.is_left_out();
  }

  bool IsWorkloads(const FileEdit& edit) const {
    return writes_.MayHaveChanged(edit.path) && edit.after.stamp.changed_ns <= last_change_ns_;
  }

  absl::StatusOr<RefView> ViewOf(const std::string& folder, FileVersion FileEdit::* side) const {
    RefView::Source source{folder};
    for (const FileEdit& edit : Within(folder)) {
      const std::string name = edit.path.substr(std::min(edit.path.size(), folder.size() + 1));
      const FileVersion& object = edit.before.exists() ? edit.before : edit.after;
      if (HoldsRefs(name) && S_ISREG((edit.*side).mode))
        source.files[name] = store_.FileOf(edit.*side);
      else if (HoldsObjects(name) && object.is_hashed() && !AreSame(Examine(edit.path), object))
        source.files[name] = store_.FileOf(object);
    }
    return RefView::Create(caller_, source);
  }

  // Fails where git cannot read it, as it was or as it is. It is then restored file by file.
  absl::Status AddRepository(const std::string& folder) {
    if (!Stayed(folder + "/HEAD") || !Stayed(folder + "/objects") || !Stayed(folder + "/refs"))
      return Error("no repository");
    if (std::ranges::none_of(Within(folder), [&folder](const FileEdit& edit) {
          return edit.path != folder && HoldsRefs(edit.path.substr(folder.size() + 1)) &&
                 !AreSame(edit.before, edit.after);
        }))
      return absl::OkStatus();
    RETURN_IF_ERROR(RefState::Read(GitCommand(caller_, folder)).status());
    ASSIGN_OR_RETURN(const RefView earlier, ViewOf(folder, &FileEdit::before));
    ASSIGN_OR_RETURN(RefView later, ViewOf(folder, &FileEdit::after));
    ASSIGN_OR_RETURN(const RefState before, RefState::Read(earlier.git()));
    ASSIGN_OR_RETURN(const RefState after, RefState::Read(later.git()));
    for (RefUpdate& update : CompareRefs(folder, before, after)) {
      if (update.is_head() && update.from.empty()) continue;
      const bool is_users = !MayHaveWritten(update) || HasUsersCommit(later.git(), update, before);
      (is_users ? changes_.users_refs : changes_.refs).push_back(std::move(update));
    }
    for (const FileEdit& edit : Within(folder + "/objects")) {
      if (edit.before.is_hashed()) changes_.objects.push_back({edit.path, edit.before});
    }
    changes_.repositories.emplace(folder, std::pair(std::move(later), before));
    return absl::OkStatus();
  }

  bool MayHaveWritten(const RefUpdate& update) const {
    const std::string& folder = update.git_folder;
    return std::ranges::any_of(
        std::array{update.path(), absl::StrCat(folder, "/logs/", update.name),
                   folder + "/packed-refs", folder + "/reftable/tables.list"},
        [this](const std::string& file) { return writes_.MayHaveChanged(file); });
  }

  // A commit starts as a file of its own, which the trail shows if the workload made it.
  bool HasUsersCommit(const GitCommand& git, const RefUpdate& update,
                      const RefState& before) const {
    if (!IsObjectId(update.to)) return false;
    return std::ranges::any_of(
        git.List({"rev-list", "--stdin"}, '\n',
                 absl::StrCat(update.to, "\n", before.AsExclusions())),
        [&](const std::string& commit) {
          const std::span<const FileEdit> loose = Within(absl::StrCat(
              update.git_folder, "/objects/", commit.substr(0, 2), "/", commit.substr(2)));
          return !loose.empty() && !loose[0].before.exists() && !IsWorkloads(loose[0]);
        });
  }

  // It must not follow the refs back, as after a commit of what was staged.
  bool IsIndexThatStaysAsRefsMove(const FileEdit& edit) const {
    const std::string own = ParentOf(edit.path);
    return NameOf(edit.path) == "index" && edit.before.is_hashed() && edit.after.is_hashed() &&
           std::ranges::any_of(changes_.refs,
                               [&own](const RefUpdate& ref) {
                                 return own == ref.git_folder ||
                                        ParentOf(own) == ref.git_folder + "/worktrees";
                               }) &&
           ListSameFiles(caller_, own, store_.Read(edit.before), store_.Read(edit.after));
  }

  bool IsLeftToGit(const FileEdit& edit) {
    const auto folder = std::ranges::find_if(repositories_, [&edit](const std::string& each) {
      return edit.path != each && IsWithin(edit.path, each) &&
             IsGitData(edit.path.substr(each.size() + 1));
    });
    if (folder == repositories_.end()) return false;
    std::string own = *folder;
    if (IsWithin(edit.path, own + "/worktrees")) {
      own = edit.path.substr(0, edit.path.find('/', own.size() + sizeof("/worktrees")));
      if (!Stayed(own + "/HEAD")) return false;
    }
    const std::string name = edit.path.substr(own.size() + 1);
    if (name.ends_with(".lock")) return false;
    if (MatchesAny(name, {"objects*", "sharedindex.*"})) {
      if (edit.before.is_hashed() && IsWorkloads(edit))
        changes_.lost_objects.push_back({edit.path, edit.before});
      return true;
    }
    if (name == "index")
      return edit.before.exists() && edit.after.exists() &&
             ListSameFiles(caller_, own, store_.Read(edit.before), store_.Read(edit.after));
    if (name.starts_with("logs"))
      return HoldsRefs(name) || !edit.before.has_content() ||
             edit.after.stamp.size >= edit.before.stamp.size;
    return MatchesAny(name, {"HEAD", "ORIG_HEAD", "FETCH_HEAD", "packed-refs", "refs*", "reftable*",
                             "*_EDITMSG", "gc.*"});
  }

  // A run that was killed has no snapshot of its end, so its trail must say when that was.
  int64_t LastChange() const {
    const std::vector<std::string> pieces = PiecesOf(run_.trail);
    return run_.finished || pieces.empty() ? INT64_MAX
                                           : Examine(pieces.back()).stamp.modified_ns +
                                                 absl::ToInt64Nanoseconds(absl::Seconds(5));
  }

  const Caller& caller_;
  ContentStore& store_;
  const Action& run_;
  const TrailWrites writes_;
  const int64_t last_change_ns_ = LastChange();
  std::vector<std::string> repositories_;
  RunChanges changes_;
};

}  // namespace

absl::StatusOr<RunChanges> FindRunChanges(const Caller& caller, ContentStore& store,
                                          const RunHistory& history, Action& run) {
  if (!run.finished) {
    ASSIGN_OR_RETURN(run.edits, CompareWithStart(caller, store, history, run));
  }
  return RunSorter(caller, store, run).Sort();
}

std::string DescribeLeftOut(const Action& run) {
  constexpr size_t kMostNamed = 5;
  std::vector<std::string> named;
  for (const FileEdit& edit : run.edits) {
    const bool is_new = !edit.before.exists() && edit.after.state == FileVersion::State::kIgnored;
    const FileVersion& version = is_new ? edit.after : edit.before;
    if (!version.is_left_out()) continue;
    std::string why = version.state == FileVersion::State::kIgnored ? "ignored" : "unreadable";
    if (version.state == FileVersion::State::kTooLarge)
      why = absl::StrCat("over ", kLargestCopy >> 20, " MiB");
    const bool is_lost = edit.before.exists() && !HaveSameContent(edit.before, edit.after);
    if (is_lost) why += edit.after.exists() ? ", and changed" : ", and deleted";
    named.insert(is_lost ? named.begin() : named.end(),
                 absl::StrCat(ShownPath(edit.path, run.workspace), version.is_folder() ? "/" : "",
                              " (", why, ")"));
  }
  return named.empty() ? "" : "undo has no copy of " + FirstFew(named, kMostNamed);
}

bool ListSameFiles(const Caller& caller, const std::string& git_folder,
                   const absl::StatusOr<Fd>& one, const absl::StatusOr<Fd>& other) {
  const GitCommand git = GitCommand(caller, git_folder).With("GIT_INDEX_FILE=/dev/stdin");
  const auto list = [&git](const absl::StatusOr<Fd>& index) -> absl::StatusOr<std::string> {
    RETURN_IF_ERROR(index.status());
    ASSIGN_OR_RETURN(const std::string bytes, ReadAll(index->get(), "the index", 1 << 30));
    return git.Run({"ls-files", "--stage", "-v", "-z"}, bytes);
  };
  const absl::StatusOr<std::string> first = list(one);
  return first.ok() && first == list(other);
}

}  // namespace picket
