#include "sandbox-launcher/review/apply.h"

#include <sys/file.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/pending.h"
#include "sandbox-launcher/review/hazards.h"

namespace picket {

namespace {

struct ApplyFlags {
  std::string id;
  std::vector<std::string> paths;
  bool flagged = false;
  bool force = false;
};

absl::Status ApplyChanges(const Caller& caller, const ApplyFlags& flags) {
  ASSIGN_OR_RETURN(PersistentState kept, FindKept(caller, flags.id));
  RETURN_IF_ERROR(kept.Lock());
  ASSIGN_OR_RETURN(const Review review, Review::Of(kept));
  // Two sandboxes may have changes to one tree.
  RETURN_IF_ERROR(Check(flock(review.host().get(), LOCK_EX), "cannot lock ", kept.workspace));
  ASSIGN_OR_RETURN(const std::vector<Change> changes, review.List());
  ASSIGN_OR_RETURN(const std::vector<std::string> chosen, ChosenPaths(flags.paths, kept, changes));
  ASSIGN_OR_RETURN(Hazards hazards, Hazards::Create(caller, kept.workspace));
  size_t applied = 0;
  size_t failed = 0;
  std::vector<const Change*> folders;
  for (const Change& change : changes) {
    if (!IsChosen(change, chosen)) continue;
    const std::string hazard = flags.flagged || std::ranges::count(chosen, change.path) > 0
                                   ? ""
                                   : hazards.Of(review, change);
    if (!hazard.empty()) {
      Say(absl::StrCat("held back ", change.path, ": ", hazard, " To take it: picket apply ",
                       CommandLine({kept.name(), change.path})));
      continue;
    }
    const absl::Status done =
        change.conflicts && !flags.force
            ? Error(
                  "a conflict, since it has changed on the host meanwhile; --force overwrites that")
            : ApplyChange(review, change);
    (done.ok() ? applied : failed)++;
    if (!done.ok()) Say(absl::StrCat("did not apply ", change.path, ": ", done.message()));
    if (done.ok() && S_ISDIR(change.new_mode) && (change.new_mode & S_IRWXU) != S_IRWXU)
      folders.push_back(&change);
  }
  for (const Change* folder : folders) {
    if (const absl::Status done = ApplyFolderMode(review, *folder); !done.ok()) {
      Say(absl::StrCat("did not apply ", folder->path, ": ", done.message()));
      applied--;
      failed++;
    }
  }
  // The workload's copies go only once the host's are on disk.
  RETURN_IF_ERROR(Check(syncfs(review.host().get()), "cannot store the changes"));
  ASSIGN_OR_RETURN(const std::vector<Change> left, review.Prune());
  std::set<std::string> pending;
  for (const Change& change : left) pending.insert(change.path);
  std::erase_if(kept.bases,
                [&pending](const auto& basis) { return !pending.contains(basis.first); });
  RETURN_IF_ERROR(left.empty() ? kept.RemoveParts({kChangesPart}) : kept.Save());
  Say(absl::StrCat("applied ", Counted(applied, "change"), " to ", kept.workspace,
                   left.empty() ? "" : absl::StrCat("; ", left.size(), " still pending")));
  return failed == 0 ? absl::OkStatus() : Error(Counted(failed, "change"), " could not be applied");
}

}  // namespace

int ApplyCommand(const Invocation& invocation) {
  ApplyFlags flags;
  const absl::Status parsed =
      Options("apply",
              "Carry a sandbox's changes into its workspace. A flagged file is held back unless it "
              "is named.")
          .Flag("--flagged", flags.flagged, "Take the flagged files too")
          .Flag("--force", flags.force, "Overwrite files that have changed on the host meanwhile")
          .Argument("ID", flags.id, "A sandbox's ID, or last")
          .Arguments("PATH", flags.paths, "Only these files and folders", false)
          .Parse(invocation);
  if (!parsed.ok()) return Fail(parsed, kExitMisuse);
  return Conclude(ApplyChanges(invocation.caller, flags), invocation.caller, flags.id);
}

}  // namespace picket
