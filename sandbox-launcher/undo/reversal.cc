#include "sandbox-launcher/undo/reversal.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/stable_sort.h"
#include "sandbox-launcher/git/host_repository.h"
#include "sandbox-launcher/git/repository.h"
#include "sandbox-launcher/snapshots/live_files.h"
#include "sandbox-launcher/snapshots/snapshot.h"
#include "sandbox-launcher/undo/run_changes.h"

namespace picket {

namespace {

class ReversalPlanner {
 public:
  ReversalPlanner(const Caller& caller, const ContentStore& store, bool force)
      : caller_(caller), store_(store), force_(force) {}

  void AddRefs(const Action& done) {
    std::set<std::string> folders;
    for (const RefUpdate& update : done.refs) folders.insert(update.git_folder);
    for (const std::string& folder : folders) {
      const absl::StatusOr<HostRepository> host =
          HostRepository::Open(caller_, folder, done.workspace);
      if (host.ok())
        AddRepository(*host, done.refs);
      else
        plan.kept.push_back(folder);
    }
  }

  void AddFiles(std::vector<FileEdit> edits) {
    StableSort(edits, PathLess, &FileEdit::path);
    for (auto first = edits.begin(); first != edits.end();) {
      const auto end = std::find_if(
          first, edits.end(), [first](const FileEdit& edit) { return edit.path != first->path; });
      AddPath({first, end});
      first = end;
    }
    KeepFoldersInUse();
  }

  Reversal plan;

 private:
  void AddRepository(const HostRepository& host, const std::vector<RefUpdate>& done) {
    const std::string& folder = host.git().git_folder();
    const RefState& now = host.refs();
    RefState next = now;
    std::vector<RefUpdate> wanted;
    for (const RefUpdate& update : done | std::views::reverse) {
      if (update.git_folder != folder || next.ValueOf(update) == update.from) continue;
      if (next.ValueOf(update) == update.to || force_) {
        wanted.push_back({folder, update.name, next.ValueOf(update), update.from});
        next.Set(wanted.back());
      } else if (std::ranges::none_of(done, [&](const RefUpdate& earlier) {
                   return earlier.path() == update.path() && earlier.from == now.ValueOf(update);
                 })) {
        plan.kept.push_back(update.path());
      }
    }
    // A work tree stays on a branch where the user has gone on, and no branch goes from under one.
    const auto keep = [&](const std::string& name) {
      if (std::erase_if(wanted, [&name](const RefUpdate& each) { return each.name == name; }) > 0)
        plan.kept.push_back(absl::StrCat(folder, "/", name));
    };
    const bool has_branches = std::ranges::any_of(next.values, [](const auto& ref) {
      return ref.first.starts_with("refs/heads/") && !ref.first.starts_with("refs/heads/picket/");
    });
    for (const Checkout& checkout : host.checkouts()) {
      const std::string branch = now.BranchOf(checkout.head);
      if (std::ranges::count(plan.kept, absl::StrCat(folder, "/", branch)) > 0) {
        keep(checkout.head);
        moved_on_.insert(checkout.own);
      } else if (checkout.head == "HEAD" && has_branches && next.CommitOf(checkout.head).empty()) {
        keep(next.BranchOf(checkout.head));
      }
    }
    // A branch is there before a HEAD moves to it, and goes only after one has left it.
    StableSort(wanted, std::less(), [](const RefUpdate& update) {
      return std::pair(update.to.empty(), update.is_head());
    });
    plan.refs.insert(plan.refs.end(), wanted.begin(), wanted.end());
  }

  static bool IsIndex(const std::string& path) {
    return NameOf(path) == "index" && IsGitFolder(ParentOf(path));
  }

  bool Matches(const std::string& path, FileVersion& live, const FileVersion& known) const {
    return IsSameAs(path, live, known) ||
           (live.exists() && known.exists() && IsIndex(path) &&
            ListSameFiles(caller_, ParentOf(path), OpenContent(path, live.mode),
                          store_.Read(known)));
  }

  // `chain` has all the edits of one path.
  void AddPath(std::span<const FileEdit> chain) {
    const std::string& path = chain[0].path;
    if (NameOf(path) == "index" && moved_on_.contains(ParentOf(path))) return;
    FileVersion live = Examine(path);
    const auto go_back = [&](bool forced) {
      std::optional<FileVersion> target;
      for (const FileEdit& edit : chain | std::views::reverse) {
        if (target ? AreSame(*target, edit.after)
                   : forced || edit.after.is_unknown() || Matches(path, live, edit.after))
          target = edit.before;
      }
      return target;
    };
    std::optional<FileVersion> target = go_back(false);
    if (!target && Matches(path, live, chain[0].before)) target = live;
    if (!target && force_) target = go_back(true);
    if (!target || live.is_unknown()) return plan.kept.push_back(path);
    if (IsIndex(path)) plan.restored_indexes.insert(ParentOf(path));
    // An index is noted even if it stays, so that it stays too when this is taken back.
    const bool goes_with_refs = IsIndex(path) && target->is_hashed() && !plan.refs.empty();
    if (goes_with_refs || !Matches(path, live, *target)) AddEdit({path, live, *target}, plan.edits);
  }

  // A folder that holds anything else stays. So does all of a repository that does, since its
  // parts are of no use alone.
  void KeepFoldersInUse() {
    std::set<std::string> deleted;
    std::vector<std::string> repositories;
    for (const FileEdit& edit : plan.edits | std::views::reverse) {
      if (edit.after.exists()) continue;
      const std::vector<std::string> names =
          edit.before.is_folder() ? ListFolder(edit.path) : std::vector<std::string>();
      if (std::ranges::all_of(names, [&](const std::string& name) {
            return deleted.contains(absl::StrCat(edit.path, "/", name));
          }))
        deleted.insert(edit.path);
      else if (IsGitFolder(edit.path))
        repositories.push_back(edit.path);
    }
    std::set<std::string> stay;
    for (const FileEdit& edit : plan.edits) {
      if (!edit.after.exists() && !deleted.contains(edit.path)) stay.insert(edit.path);
    }
    const auto is_in_repository = [&repositories](const std::string& path) {
      return std::ranges::any_of(repositories, std::bind_front(IsWithin, path));
    };
    std::erase_if(plan.edits, [&](const FileEdit& edit) {
      // A file that was to take the place of such a folder.
      if (stay.contains(edit.path) && edit.after.exists()) plan.kept.push_back(edit.path);
      return stay.contains(edit.path) || is_in_repository(edit.path);
    });
    std::erase_if(plan.kept, is_in_repository);
    plan.kept.insert(plan.kept.end(), repositories.begin(), repositories.end());
  }

  const Caller& caller_;
  const ContentStore& store_;
  const bool force_;
  std::set<std::string> moved_on_;  // git folders of work trees
};

}  // namespace

Reversal PlanReversal(const Caller& caller, const ContentStore& store, const Action& done,
                      bool force) {
  ReversalPlanner planner(caller, store, force);
  planner.AddRefs(done);
  planner.AddFiles(done.edits);
  return std::move(planner.plan);
}

}  // namespace picket
