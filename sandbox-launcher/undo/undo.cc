#include "sandbox-launcher/undo/undo.h"

#include <absl/strings/match.h>
#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/git/host_repository.h"
#include "sandbox-launcher/mounts/host_mount.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/snapshots/snapshot.h"
#include "sandbox-launcher/snapshots/tree_writer.h"
#include "sandbox-launcher/undo/reversal.h"
#include "sandbox-launcher/undo/run_changes.h"
#include "sandbox-launcher/workspace/shown_path.h"

namespace picket {

namespace {

constexpr size_t kMostPathsNamed = 10;

class Undoer {
 public:
  Undoer(const Caller& caller, ContentStore& store, RunHistory& history, const UndoRequest& request)
      : caller_(caller), store_(store), history_(history), request_(request) {}

  absl::Status Run() {
    ASSIGN_OR_RETURN(actions_, history_.Load());
    if (actions_.empty()) return Error(Quoted(request_.sandbox), " changed nothing");
    workspace_ = actions_[0].workspace;
    ASSIGN_OR_RETURN(const Fd folder, OpenWithoutLinks(AT_FDCWD, workspace_, O_PATH | O_DIRECTORY));
    RETURN_IF_ERROR(ReadRun());
    // Two sandboxes may have changes to one tree.
    const absl::StatusOr<Fd> lock = Open(PathOfFd(folder.get()), O_RDONLY);
    if (lock.ok()) flock(lock->get(), LOCK_EX);
    ASSIGN_OR_RETURN(chosen_, request_.choose(workspace_, AllPaths()));

    const size_t repaired = RestoreObjects(run_.lost_objects, chosen_);
    Reversal plan = PlanReversal(caller_, store_, Combine(false), request_.force);
    Action& last = actions_.back();
    const bool was_interrupted = last.kind == Action::Kind::kUndo && !last.finished;
    if (was_interrupted && plan.empty()) RETURN_IF_ERROR(history_.MarkFinished(last));
    // Objects that git has packed since an undo, and logs that it has cut, are not what is left of
    // it.
    const bool is_upkeep = plan.refs.empty() && !Combine(true).refs.empty() &&
                           std::ranges::all_of(plan.edits, [](const FileEdit& edit) {
                             return MatchesAny(edit.path, {"*/.git/logs/*", "*/.git/*/logs/*"});
                           });
    if (!was_interrupted && (is_upkeep || (plan.empty() && repaired == 0))) {
      if (const Reversal again = PlanReversal(caller_, store_, Combine(true), false);
          !again.empty())
        return CarryOutPlan(again, Action::Kind::kRedo);
    }
    if (repaired > 0)
      Say(absl::StrCat("restored ", Counted(repaired, "file"), " of git's objects"));
    TellWhatIsLeft(plan);
    if (!plan.empty()) return CarryOutPlan(plan, Action::Kind::kUndo);
    if (repaired == 0) Say(absl::StrCat("nothing is left to restore in ", workspace_));
    return failed_ == 0 ? absl::OkStatus() : Error("git's objects could not all be restored");
  }

 private:
  absl::Status ReadRun() {
    for (const Action& action : actions_) {
      if (!action.finished) RemoveDrafts(action.edits);
    }
    Action& run = actions_[0];
    if (run.kind != Action::Kind::kRun) return absl::OkStatus();
    ASSIGN_OR_RETURN(run_, FindRunChanges(caller_, store_, history_, run));
    if (!run.finished) {
      // From here on, what changes is no longer the run's doing.
      run.finished = true;
      std::erase_if(run.edits, [this](const FileEdit& edit) {
        return std::ranges::binary_search(run_.users_edits, edit.path, PathLess, &FileEdit::path);
      });
      RETURN_IF_ERROR(history_.Save(run));
    }
    // What is in a folder can be examined only once that is open again.
    for (const FileEdit& edit : run_.edits) {
      if (edit.after.is_folder() && edit.after.state == FileVersion::State::kUnreadable &&
          edit.before.is_folder() && AreSame(Examine(edit.path), edit.after))
        CarryOut(std::array{FileEdit{edit.path, edit.after, edit.before}}, nullptr);
    }
    return absl::OkStatus();
  }

  // All that was done, or else all that was undone, of what the user has chosen.
  Action Combine(bool undone) const {
    Action all{.workspace = workspace_};
    const auto add = [&](const std::vector<FileEdit>& edits, const std::vector<RefUpdate>& refs) {
      std::ranges::copy_if(edits, std::back_inserter(all.edits),
                           [this](const FileEdit& edit) { return IsChosen(edit.path, chosen_); });
      std::ranges::copy_if(refs, std::back_inserter(all.refs),
                           [this](const RefUpdate& ref) { return IsChosen(ref.path(), chosen_); });
    };
    if (!undone) {
      add(run_.edits, run_.refs);
      if (request_.force) add(run_.users_edits, run_.users_refs);
    }
    for (const Action& action : actions_) {
      if (action.kind == (undone ? Action::Kind::kUndo : Action::Kind::kApply))
        add(action.edits, action.refs);
    }
    // The index belongs with the commit that the user's branch is on.
    std::erase_if(all.edits, [&](const FileEdit& edit) {
      return !undone && !request_.force &&
             std::ranges::any_of(run_.users_refs, [&edit](const RefUpdate& ref) {
               return (ref.is_branch() || ref.is_head()) && edit.path == ref.git_folder + "/index";
             });
    });
    return all;
  }

  std::vector<std::string> AllPaths() const {
    std::vector<std::string> paths;
    for (const Action& action : actions_) {
      for (const FileEdit& edit : action.edits) paths.push_back(edit.path);
      for (const RefUpdate& ref : action.refs) paths.push_back(ref.path());
    }
    for (const std::vector<RefUpdate>* refs : {&run_.refs, &run_.users_refs}) {
      for (const RefUpdate& ref : *refs) paths.push_back(ref.path());
    }
    return paths;
  }

  void TellWhatIsLeft(const Reversal& plan) const {
    const auto tell = [this](const char* what, std::vector<std::string> paths) {
      for (std::string& path : paths) path = ShownPath(path, workspace_);
      if (!paths.empty())
        Say(absl::StrCat("kept what ", what, ": ", FirstFew(paths, kMostPathsNamed),
                         "; --force restores that too"));
    };
    tell("you have changed since", plan.kept);
    std::vector<std::string> users;
    for (const FileEdit& edit : run_.users_edits) {
      if (!absl::StrContains(edit.path, "/.git/")) users.push_back(edit.path);
    }
    for (const RefUpdate& ref : run_.users_refs) users.push_back(ref.path());
    std::erase_if(users, [this](const std::string& path) { return !IsChosen(path, chosen_); });
    if (!request_.force) tell("was changed outside the sandbox during the run", users);
    if (!run_.tells_user_from_workload && !plan.empty())
      Say("warning: the trail does not show who made each change during the run, so yours go too");
    if (const std::string left_out = DescribeLeftOut(actions_[0]); !left_out.empty()) Say(left_out);
  }

  ContentOfEdit StoredContent() const {
    return [this](const FileEdit& edit) { return store_.Read(edit.after); };
  }

  size_t CountFailures(std::span<const FileEdit> edits, const std::vector<absl::Status>& outcomes) {
    const size_t before = failed_;
    for (size_t i = 0; i < edits.size(); ++i) {
      if (!outcomes[i].ok()) Fail(edits[i].path, outcomes[i]);
    }
    return failed_ - before;
  }

  void Fail(const std::string& path, const absl::Status& error) {
    Say(absl::StrCat("did not restore ", ShownPath(path, workspace_), ": ", error.message()));
    failed_++;
  }

  size_t RestoreObjects(const std::vector<FileEntry>& objects,
                        const std::vector<std::string>& chosen) {
    std::vector<FileEdit> edits;
    for (const auto& [path, version] : objects) {
      // Git rewrites its lists of objects, which would name packs that are no longer there.
      if (!IsChosen(path, chosen) ||
          MatchesAny(path, {"*/objects/info/packs", "*/commit-graph*", "*/multi-pack-index*"}))
        continue;
      if (FileVersion live = Examine(path); !live.is_folder() && !IsSameAs(path, live, version))
        edits.push_back({path, live, version});
    }
    return edits.size() - CountFailures(edits, CarryOut(edits, StoredContent()));
  }

  // Git may have pruned what a ref led to.
  void RestoreObjectsOf(const RefUpdate& update) {
    const absl::StatusOr<HostRepository> host =
        HostRepository::Open(caller_, update.git_folder, workspace_);
    if (!host.ok() || !IsObjectId(update.to) || host->HasWhole(update.to)) return;
    RestoreObjects(run_.objects, {update.git_folder + "/objects"});
    for (const std::string& file : history_.PacksOf(update.git_folder)) {
      if (const absl::StatusOr<Fd> pack = Open(file, O_RDONLY); pack.ok())
        host->AddObjects(*pack).IgnoreError();
    }
  }

  absl::Status UpdateRef(const RefUpdate& update, const Reversal& plan) {
    ASSIGN_OR_RETURN(HostRepository host,
                     HostRepository::Open(caller_, update.git_folder, workspace_));
    if (IsObjectId(update.to) && !host.HasWhole(update.to))
      return Error("git no longer has all of ", update.to);
    const Checkout* checkout = host.CheckoutOn(host.refs().BranchOf(update.name));
    return host.Update(update, "picket undo " + request_.sandbox,
                       checkout == nullptr || !plan.restored_indexes.contains(checkout->own));
  }

  absl::Status CarryOutPlan(const Reversal& plan, Action::Kind kind) {
    Action action{.kind = kind, .workspace = workspace_, .refs = plan.refs, .edits = plan.edits};
    for (const RefUpdate& update : plan.refs) RestoreObjectsOf(update);
    RETURN_IF_ERROR(history_.Begin(caller_, store_, action));
    const size_t files =
        action.edits.size() - CountFailures(action.edits, CarryOut(action.edits, StoredContent()));
    size_t refs = 0;
    for (const RefUpdate& update : plan.refs) {
      const absl::Status updated = UpdateRef(update, plan);
      if (updated.ok())
        refs++;
      else
        Fail(update.path(), updated);
    }
    RETURN_IF_ERROR(history_.MarkFinished(action));
    std::vector<std::string> paths = chosen_;
    for (std::string& path : paths) path = ShownPath(path, CurrentFolder());
    paths.insert(paths.begin(), request_.sandbox);
    Say(absl::StrCat(kind == Action::Kind::kUndo ? "restored " : "undid the undo, and so changed ",
                     Counted(files, "path"), refs > 0 ? " and " + Counted(refs, "ref") : "", " in ",
                     workspace_, "; to take that back: picket undo ", request_.options,
                     CommandLine(paths)));
    return failed_ == 0 ? absl::OkStatus()
                        : Error(Counted(failed_, "path"), " could not be restored");
  }

  const Caller& caller_;
  ContentStore& store_;
  RunHistory& history_;
  const UndoRequest& request_;
  std::vector<Action> actions_;
  std::string workspace_;
  RunChanges run_;
  std::vector<std::string> chosen_;
  size_t failed_ = 0;
};

}  // namespace

absl::Status Undo(const Caller& caller, ContentStore& store, RunHistory& history,
                  const UndoRequest& request) {
  RETURN_IF_ERROR(history.Lock());
  return Undoer(caller, store, history, request).Run();
}

}  // namespace picket
