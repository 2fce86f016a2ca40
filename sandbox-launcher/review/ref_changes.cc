#include "sandbox-launcher/review/ref_changes.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "sandbox-launcher/snapshots/live_files.h"

namespace picket {

namespace {

using GitFiles = std::map<std::string, std::string>;

void EraseBelow(const std::string& prefix, GitFiles& files) {
  const auto first = files.lower_bound(prefix);
  files.erase(first, std::find_if(first, files.end(), [&prefix](const auto& file) {
                return !file.first.starts_with(prefix);
              }));
}

// Lays a folder of the workload's layer over `files`, as overlayfs would.
absl::Status LayOver(const ChangedRepository& repository, const std::string& prefix,
                     GitFiles& files) {
  const std::string folder = absl::StrCat(repository.upper, "/", prefix);
  if (IsOpaque(folder)) EraseBelow(prefix, files);
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListWithoutLinks(folder));
  for (const std::string& own : names) {
    const std::string name = prefix + own;
    const FileVersion version = Examine(folder + own);
    files.erase(name);
    if (!version.is_folder()) EraseBelow(name + "/", files);
    // The objects that the index of a new work tree names must come too.
    const bool is_new_index = MatchesAny(name, {"worktrees/*/index"}) &&
                              !Examine(absl::StrCat(repository.git_folder, "/", name)).exists();
    if (S_ISREG(version.mode) && (HoldsRefs(name) || HoldsObjects(name) || is_new_index))
      files[name] = folder + own;
    if (version.is_folder() && (IsGitData(name) || name.starts_with("worktrees")))
      RETURN_IF_ERROR(LayOver(repository, name + "/", files));
  }
  return absl::OkStatus();
}

bool MovesForward(const GitCommand& git, const RefUpdate& update) {
  return update.from.empty() ||
         (!update.name.starts_with("refs/tags/") && git.Contains(update.to, update.from));
}

class RefClassifier {
 public:
  RefClassifier(const PersistentState& kept, const RefState& workload, bool is_exact,
                RepositoryChanges& found, const HostRepository& host, const GitCommand& view)
      : kept_(kept),
        workload_(workload),
        is_exact_(is_exact),
        found_(found),
        host_(host),
        view_(view) {
    for (const Checkout& checkout : host_.checkouts()) {
      if (!checkout.top.empty() && IsWithin(kept_.workspace, checkout.top) &&
          (own_ == nullptr || checkout.top.size() > own_->top.size()))
        own_ = &checkout;
    }
  }

  void Run() {
    for (const RefUpdate& update : CompareRefs(found_.git_folder, found_.base, workload_)) {
      const std::string now = host_.refs().ValueOf(update);
      const bool is_there =
          now == update.to ||
          (IsObjectId(now) && IsObjectId(update.to) && MovesForward(view_, update) &&
           MovesForward(view_, {"", update.name, update.to, now}));
      if (!is_there) found_.refs.push_back(Classify(update, now));
    }
    NameBranches();
    for (const Checkout& checkout : host_.checkouts()) {
      if (IsReviewed(checkout)) AddCommittedFiles(checkout);
    }
  }

 private:
  bool IsReviewed(const Checkout& checkout) const {
    return &checkout == own_ || (!checkout.top.empty() && IsWithin(checkout.top, kept_.workspace));
  }

  RefChange Classify(const RefUpdate& update, const std::string& now) const {
    RefChange change{.update = {update.git_folder, update.name, now, update.to},
                     .base = update.from};
    if (update.is_head() && !(IsObjectId(update.from) && IsObjectId(update.to))) {
      change.note = "Your work tree stays on its branch.";
      return change;
    }
    change.hazard = HazardOfRefUpdate(view_, update);
    // The workload may have built on commits that the user made during the run.
    const bool builds_on_host = change.hazard.empty() && IsObjectId(now) &&
                                MovesForward(view_, change.update) &&
                                MovesForward(view_, {"", update.name, update.from, now});
    // Without an exact base, what looks like a rewrite may be a commit of the user's.
    const bool may_be_users =
        !is_exact_ && !change.hazard.empty() && !update.to.empty() && !now.empty();
    if (may_be_users) change.hazard.clear();
    if (may_be_users || (now != update.from && !builds_on_host))
      change.note = "It has changed on the host too.";
    else if (const Checkout* checkout = host_.CheckoutOn(update.name))
      change.note = WhyWorkTreeCannotFollow(*checkout, change);
    else if (update.is_branch() && !now.empty() && host_.IsBusy())
      change.note = kBusy;
    change.updates = change.note.empty();
    return change;
  }

  std::string WhyWorkTreeCannotFollow(const Checkout& checkout, RefChange& change) const {
    const RefUpdate& update = change.update;
    if (update.to.empty() || !IsReviewed(checkout) ||
        workload_.BranchOf(checkout.head) != update.name)
      return "A work tree of yours is on it.";
    if (host_.IsBusy()) return kBusy;
    const ChangedBlobs blobs = CompareCommits(view_, update.from, update.to);
    if (host_.HasOtherStaged(checkout, blobs)) return "You have staged other changes to its files.";
    for (const auto& [file, blob] : blobs)
      change.files[absl::StrCat(checkout.top, "/", file)] = blob;
    return "";
  }

  // The commits that the workload was on always get a branch, and others if their own cannot move.
  void NameBranches() {
    const std::string& id = kept_.name();
    const bool is_valid = !MatchesAny(id, {"*..*", "*.", "*.lock"});
    const std::string name = "picket/" + (is_valid ? id : absl::StrReplaceAll(id, {{".", "-"}}));
    const std::string current = workload_.BranchOf(own_ != nullptr ? own_->head : "HEAD");
    std::vector<RefChange*> with_commits;
    for (RefChange& change : found_.refs) {
      const RefUpdate& update = change.update;
      if ((update.is_branch() || update.is_head()) && IsObjectId(update.to) &&
          host_.git()
              .Line({"for-each-ref", "--count=1", "--contains", update.to, "refs/heads"})
              .empty())
        with_commits.insert(update.name == current ? with_commits.begin() : with_commits.end(),
                            &change);
    }
    for (RefChange* change : with_commits) {
      if (change == with_commits[0])
        change->branch = name;
      else if (!change->updates || !change->hazard.empty())
        change->branch =
            absl::StrCat(name, "-",
                         absl::StrReplaceAll(absl::StripPrefix(change->update.name, "refs/heads/"),
                                             {{"/", "-"}}));
    }
  }

  void AddCommittedFiles(const Checkout& checkout) {
    const std::string from = found_.base.CommitOf(checkout.head);
    const std::string to = workload_.CommitOf(checkout.head);
    found_.host_has_moved |= host_.refs().CommitOf(checkout.head) != from;
    if (from == to || to.empty()) return;
    const auto follows = std::ranges::find_if(found_.refs, [&](const RefChange& change) {
      return change.updates && host_.CheckoutOn(change.update.name) == &checkout;
    });
    for (const auto& [file, blob] : CompareCommits(view_, from, to))
      found_.committed[absl::StrCat(checkout.top, "/", file)] = {
          blob, follows == found_.refs.end() ? "" : follows->update.path()};
  }

  static constexpr const char* kBusy = "A merge or a rebase of yours is under way.";

  const PersistentState& kept_;
  const RefState& workload_;
  const bool is_exact_;
  RepositoryChanges& found_;
  const HostRepository& host_;
  const GitCommand& view_;
  const Checkout* own_ = nullptr;  // the one that the workspace is in
};

absl::Status ReadRefChanges(const Caller& caller, const PersistentState& kept,
                            const ContentStore& store, const ChangedRepository& repository,
                            RepositoryChanges& found) {
  const std::string& folder = repository.git_folder;
  GitFiles base;
  bool is_exact = true;
  for (const auto& [path, version] : repository.base_refs) {
    is_exact &= version.is_hashed();
    if (!version.is_hashed()) continue;
    base[path.substr(folder.size() + 1)] = store.FileOf(version);
    FileVersion now = Examine(path);
    found.host_has_moved |= !IsSameAs(path, now, version);
  }
  GitFiles workload = repository.is_replaced ? GitFiles() : base;
  RETURN_IF_ERROR(LayOver(repository, "", workload));
  const auto refs_of = [](GitFiles files) {
    std::erase_if(files, [](const auto& file) { return !HoldsRefs(file.first); });
    return files;
  };
  if (refs_of(workload) == base) return absl::OkStatus();

  ASSIGN_OR_RETURN(const RefView earlier, RefView::Create(caller, {folder, base}));
  ASSIGN_OR_RETURN(found.base, RefState::Read(earlier.git()));
  ASSIGN_OR_RETURN(RefView view, RefView::Create(caller, {folder, workload}));
  ASSIGN_OR_RETURN(const RefState refs, RefState::Read(view.git()));
  ASSIGN_OR_RETURN(HostRepository host, HostRepository::Open(caller, folder, kept.workspace));
  RefClassifier(kept, refs, is_exact, found, found.host.emplace(std::move(host)),
                found.view.emplace(std::move(view)).git())
      .Run();
  return absl::OkStatus();
}

}  // namespace

RepositoryChanges FindRefChanges(const Caller& caller, const PersistentState& kept,
                                 const ContentStore& store, const ChangedRepository& repository) {
  RepositoryChanges found{repository.git_folder};
  found.error = std::string(ReadRefChanges(caller, kept, store, repository, found).message());
  return found;
}

std::string HazardOfRefUpdate(const GitCommand& git, const RefUpdate& update) {
  if (update.to.empty())
    return update.name == kStashRef ? "It drops an entry of the stash." : "It deletes the ref.";
  if (update.is_head() && !(IsObjectId(update.from) && IsObjectId(update.to))) return "";
  if (!MovesForward(git, update))
    return update.name.starts_with("refs/tags/")
               ? "It moves the tag."
               : "It rewinds the ref, which drops commits from it.";
  const bool is_usual =
      update.is_head() || MatchesAny(update.name, {"refs/heads/*", "refs/tags/*", "refs/remotes/*",
                                                   "refs/notes/*", kStashRef});
  return is_usual ? "" : "A ref of this kind can change what git shows you.";
}

}  // namespace picket
