#include <absl/strings/match.h>
#include <sys/stat.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "audit/trail/pieces.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/diff_printer.h"
#include "cli/pending.h"
#include "sandbox-launcher/review/hazards.h"
#include "sandbox-launcher/undo/run_changes.h"
#include "sandbox-launcher/workspace/shown_path.h"

namespace picket {

namespace {

struct DiffFlags {
  std::string id;
  std::vector<std::string> paths;
  bool json = false;
  bool summary = false;
};

// What a direct run has done already.
struct DirectRun {
  Action action;
  RunChanges changes;
};

class DiffLister {
 public:
  DiffLister(const ContentStore& store, std::string workspace, std::vector<std::string> chosen,
             Hazards hazards, DiffPrinter printer)
      : store_(store),
        workspace_(std::move(workspace)),
        chosen_(std::move(chosen)),
        hazards_(std::move(hazards)),
        printer_(std::move(printer)) {}

  absl::Status AddPending(const PendingWork& work) {
    for (const RepositoryChanges& repository : work.repositories) AddRefs(repository);
    for (const ChangeGroup& group : work.Groups()) {
      if (group.unit() != Change::Unit::kNone && !IsOpened(group.path)) {
        if (IsChosen(group.path, chosen_)) RETURN_IF_ERROR(printer_.Add(RowOfUnit(group)));
        continue;
      }
      for (const Change* change : group.changes) {
        if (!IsChosen(change->path, chosen_)) continue;
        const bool stays = change->is_committed && change->ref.empty();
        RETURN_IF_ERROR(printer_.Add(
            {.file = change->Difference(),
             .hazard = change->held ? hazards_.Of(group) : hazards_.Of(change->Difference()),
             .pending = true,
             .conflicts = change->conflicts && !stays,
             .merges = change->merged.has_value(),
             .stays_on_branch = stays}));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddDirect(const DirectRun& run) {
    const RunChanges& changes = run.changes;
    for (const std::vector<RefUpdate>* refs : {&changes.refs, &changes.users_refs}) {
      for (const RefUpdate& update : *refs) {
        if (!IsChosen(update.path(), chosen_)) continue;
        const auto& [view, before] = changes.repositories.at(update.git_folder);
        printer_.Add({.update = update,
                      .hazard = HazardOfRefUpdate(view.git(), update),
                      .note = refs == &changes.refs
                                  ? ""
                                  : "It was changed outside the sandbox, in whole or in part."},
                     view.git(), before.AsExclusions());
      }
    }
    for (auto edit = changes.edits.begin(); edit != changes.edits.end(); ++edit) {
      if (!IsChosen(edit->path, chosen_) || edit->after.is_unknown() ||
          (NameOf(edit->path) == "index" && changes.repositories.contains(ParentOf(edit->path))))
        continue;
      FileRow row{{edit->path, edit->before.mode, edit->after.mode, [this, edit](bool of_new) {
                     return store_.Read(of_new ? edit->after : edit->before);
                   }}};
      row.hazard = hazards_.Of(row.file);
      if (NameOf(edit->path) == ".git" && edit->before.is_folder() && !edit->after.exists() &&
          !IsOpened(edit->path)) {
        row.unit = "a repository";
        row.hazard = "It deletes a repository's history.";
        for (; edit + 1 != changes.edits.end() && IsWithin(edit[1].path, row.file.path); ++edit)
          row.files += edit[1].before.has_content() ? 1 : 0;
      }
      RETURN_IF_ERROR(printer_.Add(row));
    }
    AddNotes(run);
    return absl::OkStatus();
  }

  void Finish() const { printer_.Finish(); }

 private:
  // Naming a folder, or something in it, shows its files.
  bool IsOpened(const std::string& folder) const {
    return std::ranges::any_of(
        chosen_, [&folder](const std::string& path) { return IsWithin(path, folder); });
  }

  FileRow RowOfUnit(const ChangeGroup& group) {
    FileRow row{
        .file = {group.path, S_IFDIR, S_IFDIR},
        .unit = group.unit() == Change::Unit::kRepository ? "a repository" : "ignored by git",
        .hazard = hazards_.Of(group),
        .pending = true,
        .conflicts = group.conflicts()};
    for (const Change* change : group.changes) {
      if (change->path == group.path) row.file = change->Difference();
      row.files += change->Difference().is_folder() ? 0 : 1;
    }
    return row;
  }

  void AddRefs(const RepositoryChanges& repository) {
    if (!repository.error.empty() && IsChosen(repository.git_folder, chosen_))
      printer_.AddNote(absl::StrCat("cannot read the refs of ",
                                    ShownPath(repository.git_folder, workspace_), ": ",
                                    repository.error));
    for (const RefChange& change : repository.refs) {
      RefUpdate update = change.update;
      if (!repository.view || !IsChosen(update.path(), chosen_)) continue;
      if (!change.updates) update.from = change.base;
      const std::string where =
          change.branch.empty() ? "" : "Its commits go to the branch " + change.branch + ".";
      printer_.Add({update, change.hazard,
                    change.note + (change.note.empty() || where.empty() ? "" : " ") + where, true,
                    !change.updates && change.update.from != change.base},
                   repository.view->git(), repository.base.AsExclusions());
    }
  }

  void AddNotes(const DirectRun& run) const {
    std::vector<std::string> users;
    for (const FileEdit& edit : run.changes.users_edits) {
      if (IsChosen(edit.path, chosen_) && !absl::StrContains(edit.path, "/.git/"))
        users.push_back(ShownPath(edit.path, workspace_));
    }
    if (!users.empty())
      printer_.AddNote("changed outside the sandbox during the run: " + FirstFew(users, 20));
    if (!run.changes.lost_objects.empty())
      printer_.AddNote(Counted(run.changes.lost_objects.size(), "file") +
                       " of git's objects removed or changed");
    if (!run.changes.tells_user_from_workload && !run.changes.edits.empty())
      printer_.AddNote(
          "the trail does not show who made each change, so yours during the run are here too");
    if (const std::string left_out = DescribeLeftOut(run.action); !left_out.empty())
      printer_.AddNote(left_out);
  }

  const ContentStore& store_;
  const std::string workspace_;
  const std::vector<std::string> chosen_;
  Hazards hazards_;
  DiffPrinter printer_;
};

// Fails with NotFound unless the sandbox's last run was a direct one with copies.
absl::StatusOr<DirectRun> FindDirectRun(const Caller& caller, ContentStore& store,
                                        const std::string& id) {
  ASSIGN_OR_RETURN(const RunHistory history, RunHistory::Find(store, id));
  ASSIGN_OR_RETURN(std::vector<Action> actions, history.Load());
  const absl::StatusOr<std::vector<std::string>> trails = caller.state.FindTrails(id);
  if (actions.empty() || actions[0].kind != Action::Kind::kRun ||
      (trails.ok() && RunOf(trails->at(0)) != RunOf(actions[0].trail)))
    return RunHistory::NoSuchRun(id, 0);
  absl::StatusOr<RunChanges> changes = FindRunChanges(caller, store, history, actions[0]);
  if (!changes.ok()) return Error(changes.status().message());
  return DirectRun{std::move(actions[0]), *std::move(changes)};
}

absl::Status ShowChanges(const Caller& caller, const DiffFlags& flags) {
  ASSIGN_OR_RETURN(const std::string id, ActAsCaller(caller, flags.id));
  ASSIGN_OR_RETURN(ContentStore store, OpenStore(caller, id));
  const absl::StatusOr<PersistentState> kept = PersistentState::Find(caller, id);
  const absl::StatusOr<PendingWork> work =
      kept.ok() ? PendingWork::Load(caller, *kept, store) : kept.status();
  const absl::StatusOr<DirectRun> run = FindDirectRun(caller, store, id);
  if (!run.ok() && !absl::IsNotFound(run.status())) return run.status();
  if (!work.ok() && (!run.ok() || !absl::IsNotFound(work.status()))) return work.status();

  const std::string workspace = run.ok() ? run->action.workspace : kept->workspace;
  std::vector<std::string> trails = work.ok() ? kept->trails : std::vector<std::string>();
  std::vector<std::string> changed = work.ok() ? work->Paths() : std::vector<std::string>();
  if (run.ok()) {
    if (std::ranges::count(trails, run->action.trail) == 0) trails.push_back(run->action.trail);
    for (const FileEdit& edit : run->action.edits) changed.push_back(edit.path);
    for (const RefUpdate& ref : run->changes.refs) changed.push_back(ref.path());
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> chosen,
                   ChosenPaths(flags.paths, workspace, changed));
  ASSIGN_OR_RETURN(Hazards hazards, Hazards::Create(caller, workspace));
  DiffLister lister(store, workspace, chosen, std::move(hazards),
                    DiffPrinter(workspace, trails, {flags.json, flags.summary, !chosen.empty()}));
  if (run.ok()) RETURN_IF_ERROR(lister.AddDirect(*run));
  if (work.ok()) RETURN_IF_ERROR(lister.AddPending(*work));
  lister.Finish();
  return absl::OkStatus();
}

}  // namespace

int DiffCommand(const Invocation& invocation) {
  DiffFlags flags;
  const absl::Status parsed =
      Options("diff",
              "Show what a sandbox changed under review or in a run with --undo, who wrote it, and "
              "what "
              "would run on the host.")
          .Flag("--stat", flags.summary, "Without the files' content")
          .Flag("--json", flags.json, "One JSON object for each change")
          .Argument("ID", flags.id, "A sandbox's ID, or last")
          .Arguments("PATH", flags.paths, "Only these files and folders", false)
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  return Conclude(ShowChanges(invocation.caller, flags), invocation.caller, flags.id);
}

}  // namespace picket
