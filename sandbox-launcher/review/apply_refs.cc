#include "sandbox-launcher/review/apply_refs.h"

#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/snapshots/scan.h"
#include "sandbox-launcher/workspace/shown_path.h"

namespace picket {

namespace {

bool HasBlob(const std::string& path, const std::string& blob) {
  const absl::StatusOr<Fd> file = OpenContent(path, Examine(path).mode);
  return file.ok() &&
         BlobIdOf(ReadAll(file->get(), path, kLargestCopy).value_or(""), blob.size()) == blob;
}

}  // namespace

RefApplier::RefApplier(const PersistentState& kept, RepositoryChanges& repository,
                       const std::vector<std::string>& chosen, bool flagged)
    : kept_(kept), repository_(repository), chosen_(chosen), flagged_(flagged) {}

bool RefApplier::IsNamed(const RefChange& change) const {
  return std::ranges::count(chosen_, change.update.path()) > 0;
}

// A branch that has only been waiting for its files goes with the last of them.
bool RefApplier::IsTaken(const RefChange& change) const {
  const bool waits =
      change.branch.empty() && std::ranges::any_of(change.files, [this](const auto& file) {
        return IsChosen(file.first, chosen_);
      });
  return change.updates && (IsChosen(change.update.path(), chosen_) || waits) &&
         (change.hazard.empty() || flagged_ || IsNamed(change));
}

std::vector<RefUpdate> RefApplier::Updates() const {
  std::vector<RefUpdate> updates;
  for (const RefChange& change : repository_.refs) {
    if (IsTaken(change)) updates.push_back(change.update);
  }
  return updates;
}

bool RefApplier::Takes(const std::string& ref_path) const {
  return std::ranges::any_of(repository_.refs, [&](const RefChange& change) {
    return change.update.path() == ref_path && IsTaken(change);
  });
}

std::string RefApplier::NameOfRef(const RefChange& change) const {
  const RefUpdate& update = change.update;
  const bool is_own =
      update.git_folder == kept_.workspace + "/.git" || update.git_folder == kept_.git_folder;
  return is_own ? update.name : ShownPath(update.path(), kept_.workspace);
}

void RefApplier::Fail(const RefChange& change, const absl::Status& error) {
  Say(absl::StrCat("did not apply ", NameOfRef(change), ": ", error.message()));
  failures_.insert(&change);
  failed++;
}

absl::Status RefApplier::BringObjects(const std::vector<const RefChange*>& changes) {
  if (!repository_.host || !repository_.view) return absl::OkStatus();
  std::string wanted = repository_.host->refs().AsExclusions();
  for (const RefChange* change : changes) absl::StrAppend(&wanted, change->update.to, "\n");
  ASSIGN_OR_RETURN(const Fd revisions, MemoryFile("picket-revisions", wanted));
  ASSIGN_OR_RETURN(const Fd pack,
                   repository_.view->git().RunOn(
                       {"pack-objects", "-q", "--revs", "--local", "--indexed-objects", "--stdout"},
                       std::array{revisions.get()}));
  return repository_.host->AddObjects(pack);
}

// Commits of an earlier run of that name stay on a branch too.
absl::Status RefApplier::PutOnBranch(const RefChange& change) {
  if (!repository_.host) return absl::OkStatus();
  HostRepository& host = *repository_.host;
  const std::string& commit = change.update.to;
  if (!host.HasWhole(commit)) return Error("its commits are not whole");
  const std::string reason = "picket apply " + kept_.name();
  std::string name = "refs/heads/" + change.branch;
  std::string old = host.refs().ValueOf(name);
  std::string spare = name;
  for (int number = 1; !host.refs().ValueOf(spare).empty(); ++number)
    spare = absl::StrCat(name, "-", number);
  if (host.CheckoutOn(name) != nullptr) {
    name = spare;
    old.clear();
  } else if (!old.empty() && !host.git().Contains(commit, old)) {
    RETURN_IF_ERROR(host.Update({repository_.git_folder, spare, "", old}, reason));
    Say(absl::StrCat("the earlier ", change.branch, " is now ",
                     absl::StripPrefix(spare, "refs/heads/")));
  }
  branches_[&change] = std::string(absl::StripPrefix(name, "refs/heads/"));
  return host.Update({repository_.git_folder, name, old, commit}, reason);
}

bool RefApplier::BringCommits() {
  if (!repository_.error.empty() && IsChosen(repository_.git_folder, chosen_)) {
    Say(absl::StrCat("did not apply the refs of ",
                     ShownPath(repository_.git_folder, kept_.workspace), ": ", repository_.error));
    failed++;
  }
  std::vector<const RefChange*> wanted;
  for (const RefChange& change : repository_.refs) {
    if (IsObjectId(change.update.to) &&
        (IsTaken(change) || (!change.branch.empty() && IsChosen(change.update.path(), chosen_))))
      wanted.push_back(&change);
  }
  // One bad object must not hold back the other refs.
  const bool came_together = BringObjects(wanted).ok();
  for (const RefChange* change : wanted) {
    absl::Status brought = came_together ? absl::OkStatus() : BringObjects({change});
    if (brought.ok() && !change->branch.empty()) brought = PutOnBranch(*change);
    if (!brought.ok()) Fail(*change, brought);
  }
  return failed == 0 && chosen_.empty();
}

std::string RefApplier::WhatItWaitsFor(const RefChange& change,
                                       const std::set<std::string>& pending,
                                       Hazards& hazards) const {
  for (const auto& [path, blob] : change.files) {
    if (pending.contains(path))
      return absl::StrCat("Its commits change ", ShownPath(path, kept_.workspace),
                          ", which is still pending.");
  }
  // Git would write such a file at the next reset or stash.
  for (const auto& [path, blob] : change.files) {
    if (!flagged_ && !IsNamed(change) && !blob.empty() && !hazards.OfPath(path).empty() &&
        !HasBlob(path, blob))
      return absl::StrCat("Its commits have another ", ShownPath(path, kept_.workspace),
                          " than the workspace, and that is flagged. To take it: picket apply ",
                          CommandLine({kept_.name(), NameOfRef(change)}));
  }
  return "";
}

void RefApplier::UpdateRefs(const std::set<std::string>& pending, Hazards& hazards) {
  if (!repository_.host) return;
  HostRepository& host = *repository_.host;
  for (const RefChange& change : repository_.refs) {
    const RefUpdate& update = change.update;
    if (failures_.contains(&change) || (!IsTaken(change) && !IsChosen(update.path(), chosen_)))
      continue;
    const auto branch = branches_.find(&change);
    const std::string where =
        branch == branches_.end() ? "" : " The commits are on " + branch->second + ".";
    const std::string name = NameOfRef(change);
    if (!change.updates) {
      Say(absl::StrCat("left ", name, " as it is: ", change.note, where,
                       where.empty() ? "" : " To take them: git merge " + branch->second));
    } else if (!IsTaken(change)) {
      Say(absl::StrCat("held back ", name, ": ", change.hazard, where, " To take it: picket apply ",
                       CommandLine({kept_.name(), name})));
    } else if (const std::string why = WhatItWaitsFor(change, pending, hazards); !why.empty()) {
      Say(absl::StrCat("held back ", name, ":", where, " ", why));
    } else if (change.hazard.empty() && !HazardOfRefUpdate(host.git(), update).empty()) {
      // The workload's objects could pass for others only until git had checked them.
      Fail(change, Error("its commits are not what they seemed"));
    } else if (const absl::Status updated = host.Update(update, "picket apply " + kept_.name());
               !updated.ok()) {
      Fail(change, updated);
    } else {
      applied++;
      if (update.is_branch() && !update.to.empty())
        Say(absl::StrCat(name, " is now at ", update.to.substr(0, 12), ".", where));
    }
  }
}

}  // namespace picket
