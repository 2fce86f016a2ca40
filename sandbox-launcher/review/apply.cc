#include "sandbox-launcher/review/apply.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "audit/trail/node_key.h"
#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/review/apply_refs.h"
#include "sandbox-launcher/review/bases.h"
#include "sandbox-launcher/review/hazards.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/snapshots/tree_writer.h"
#include "sandbox-launcher/undo/history.h"
#include "sandbox-launcher/workspace/shown_path.h"

namespace picket {

namespace {

class Applier {
 public:
  Applier(const Caller& caller, PersistentState& kept, ContentStore& store, PendingWork& work,
          const ApplyOptions& options, Hazards hazards)
      : caller_(caller),
        kept_(kept),
        store_(store),
        work_(work),
        options_(options),
        hazards_(std::move(hazards)) {
    for (RepositoryChanges& repository : work.repositories)
      refs_.emplace_back(kept, repository, options.chosen, options.flagged);
  }

  absl::Status Run() {
    const std::vector<ChangeGroup> groups = work_.Groups();
    for (const ChangeGroup& group : groups) RETURN_IF_ERROR(Choose(group));
    for (const RefApplier& refs : refs_)
      std::ranges::copy(refs.Updates(), std::back_inserter(action_.refs));

    bool has_commits = true;
    for (RefApplier& refs : refs_) has_commits &= refs.BringCommits();
    std::optional<RunHistory> history;
    if (!action_.edits.empty() || !action_.refs.empty()) {
      ASSIGN_OR_RETURN(history, RunHistory::Claim(store_, kept_.name(), kept_.last_start_ns));
      RETURN_IF_ERROR(history->Begin(caller_, store_, action_));
    }
    WriteFiles();
    std::set<std::string> pending;
    for (const Change& change : work_.changes) {
      if (!done_.contains(&change) && !change.host.is_folder()) pending.insert(change.path);
    }
    for (RefApplier& refs : refs_) {
      refs.UpdateRefs(pending, hazards_);
      applied += refs.applied;
      failed += refs.failed;
    }
    if (has_commits) LeaveOnBranch();
    if (history) {
      RETURN_IF_ERROR(history->MarkFinished(action_));
      ASSIGN_OR_RETURN(const std::vector<Action> actions, history->Load());
      is_undone_alone = actions[0].kind != Action::Kind::kRun;
    }
    return NoteAsBases();
  }

  size_t applied = 0;
  size_t failed = 0;
  bool is_undone_alone = false;  // `undo` takes back this and no direct run

 private:
  struct Step {
    const ChangeGroup* group;
    size_t first_edit;
  };

  std::string Shown(const std::string& path) const { return ShownPath(path, kept_.workspace); }

  void Fail(const std::string& path, absl::string_view why) {
    Say(absl::StrCat("did not apply ", Shown(path), ": ", why));
    failed++;
  }

  bool IsWanted(const ChangeGroup& group) {
    const Change& first = *group.changes[0];
    const std::vector<std::string>& chosen = options_.chosen;
    if (!chosen.empty())
      return IsChosen(group.path, chosen) || (!first.ref.empty() && IsChosen(first.ref, chosen));
    if (!first.is_committed) return true;
    if (first.ref.empty()) on_branch_.push_back(&first);
    return std::ranges::any_of(refs_,
                               [&first](const RefApplier& refs) { return refs.Takes(first.ref); });
  }

  absl::Status Choose(const ChangeGroup& group) {
    const bool is_unit = group.unit() != Change::Unit::kNone;
    for (const std::string& path : options_.chosen) {
      if (is_unit && path != group.path && IsWithin(path, group.path))
        return Error(Shown(group.path), " is applied whole or not at all; name that folder");
    }
    if (!IsWanted(group)) return absl::OkStatus();
    const std::string hazard =
        options_.flagged || std::ranges::count(options_.chosen, group.path) > 0
            ? ""
            : hazards_.Of(group);
    if (!hazard.empty()) {
      Say(absl::StrCat("held back ", Shown(group.path), ": ", hazard, " To take it: picket apply ",
                       CommandLine({kept_.name(), Shown(group.path)})));
    } else if (group.conflicts() && !options_.force) {
      Fail(group.path,
           "a conflict, since it has changed on the host meanwhile; --force overwrites that, and "
           "picket undo can restore it");
    } else {
      steps_.push_back({&group, action_.edits.size()});
      for (const Change* change : group.changes) RETURN_IF_ERROR(AddEditOf(*change));
    }
    return absl::OkStatus();
  }

  absl::Status AddEditOf(const Change& change) {
    FileVersion result = change.Result();
    if (change.merged) {
      SetDigest(Sha256(*change.merged), result);
      result.stamp.size = static_cast<int64_t>(change.merged->size());
    }
    RETURN_IF_ERROR(AddDigest(change.source, result));
    action_.edits.push_back({change.path, change.host, result});
    if (result.has_content()) sources_[change.path] = &change;
    return absl::OkStatus();
  }

  ContentOfEdit Content() const {
    return [this](const FileEdit& edit) { return sources_.at(edit.path)->ResultContent(); };
  }

  // A file may take the place of a unit's folder, and the reverse.
  void WriteFiles() {
    std::vector<FileEdit> edits;
    std::vector<const Change*> changes;
    std::vector<const Step*> added;
    for (const Step& step : steps_) {
      if (step.group->unit() == Change::Unit::kNone) {
        edits.push_back(action_.edits[step.first_edit]);
        changes.push_back(step.group->changes[0]);
      } else if (action_.edits[step.first_edit].before.exists()) {
        WriteUnit(step);
      } else {
        added.push_back(&step);
      }
    }
    const std::vector<absl::Status> outcomes = CarryOut(edits, Content());
    for (size_t i = 0; i < edits.size(); ++i) Conclude(edits[i].path, {changes[i]}, outcomes[i]);
    for (const Step* step : added) WriteUnit(*step);
  }

  void WriteUnit(const Step& step) {
    const ChangeGroup& group = *step.group;
    const std::span edits = std::span(action_.edits).subspan(step.first_edit, group.changes.size());
    if (!Examine(group.path).exists())
      return Conclude(group.path, group.changes, CarryOutAsNewFolder(group.path, edits, Content()));
    const std::vector<absl::Status> outcomes = CarryOut(edits, Content());
    absl::Status whole;
    std::vector<FileEdit> back;
    for (size_t i = 0; i < edits.size(); ++i) {
      if (!outcomes[i].ok()) whole.Update(Error(Shown(edits[i].path), ": ", outcomes[i].message()));
    }
    for (size_t i = 0; i < edits.size() && !whole.ok(); ++i) {
      const FileEdit& edit = edits[i];
      if (outcomes[i].ok())
        back.push_back(
            {edit.path, edit.after.exists() ? Examine(edit.path) : FileVersion(), edit.before});
    }
    CarryOut(back, [this](const FileEdit& edit) { return store_.Read(edit.after); });
    Conclude(group.path, group.changes, whole);
  }

  void Conclude(const std::string& path, const std::vector<const Change*>& changes,
                const absl::Status& outcome) {
    if (!outcome.ok()) return Fail(path, outcome.message());
    applied++;
    done_.insert(changes.begin(), changes.end());
    if (changes.size() == 1 && changes[0]->merged)
      Say(absl::StrCat("merged ", Shown(path), " with yours"));
  }

  // As loose changes, they would be in the way of the merge that brings them.
  void LeaveOnBranch() {
    std::vector<std::string> flagged;
    size_t files = 0;
    for (const Change* change : on_branch_) {
      done_.insert(change);
      if (!change->Difference().is_folder()) files++;
      if (!hazards_.Of(change->Difference()).empty()) flagged.push_back(Shown(change->path));
    }
    if (files > 0)
      Say(absl::StrCat(
          "left the changes to ", Counted(files, "file"), " in the workload's commits",
          flagged.empty() ? "" : "; these are flagged, so read them before you merge: ",
          FirstFew(flagged, 10)));
  }

  // The workload's version is then no change, whatever becomes of the host's.
  absl::Status NoteAsBases() {
    for (size_t layer = 0; layer < work_.layers.size(); ++layer) {
      std::vector<FileEntry> bases;
      for (const Change& change : work_.changes) {
        if (change.layer != layer || !done_.contains(&change)) continue;
        FileVersion base = change.workload;
        if (!base.exists()) base.state = FileVersion::State::kDismissed;
        if (change.merged) RETURN_IF_ERROR(store_.AddFile(change.source, base));
        bases.push_back({change.path, base});
      }
      if (bases.empty()) continue;
      // The workload's copies go only once the host's are on disk.
      const ChangeLayer& own = work_.layers[layer];
      if (const auto host = Open(own.held ? ParentOf(bases[0].path) : own.host, O_RDONLY);
          host.ok())
        RETURN_IF_ERROR(Check(syncfs(host->get()), "cannot store the changes"));
      RETURN_IF_ERROR(ReplaceBases(own, std::move(bases)));
    }
    return absl::OkStatus();
  }

  const Caller& caller_;
  PersistentState& kept_;
  ContentStore& store_;
  PendingWork& work_;
  const ApplyOptions& options_;
  Hazards hazards_;
  std::vector<RefApplier> refs_;
  Action action_{.kind = Action::Kind::kApply, .workspace = kept_.workspace};
  std::vector<Step> steps_;
  std::map<std::string, const Change*> sources_;
  std::vector<const Change*> on_branch_;
  std::set<const Change*> done_;
};

}  // namespace

absl::Status Apply(const Caller& caller, PersistentState& kept, ContentStore& store,
                   PendingWork work, const ApplyOptions& options) {
  ASSIGN_OR_RETURN(Hazards hazards, Hazards::Create(caller, kept.workspace));
  Applier applier(caller, kept, store, work, options, std::move(hazards));
  RETURN_IF_ERROR(applier.Run());
  ASSIGN_OR_RETURN(const PendingCount left, Settle(caller, kept, store, options.chosen.empty()));
  RETURN_IF_ERROR(kept.RemoveParts(EmptyParts(left)));
  Say(absl::StrCat("applied ", Counted(applier.applied, "change"), " to ", kept.workspace,
                   left.total() == 0 ? "" : absl::StrCat("; ", left.total(), " still pending"),
                   applier.is_undone_alone && applier.applied > 0
                       ? "; to take that back: picket undo " + kept.name()
                       : ""));
  return applier.failed == 0 ? absl::OkStatus()
                             : Error(Counted(applier.failed, "change"), " could not be applied");
}

}  // namespace picket
