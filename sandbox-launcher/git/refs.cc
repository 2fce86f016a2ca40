#include "sandbox-launcher/git/refs.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/stable_sort.h"
#include "base/text.h"

namespace picket {

namespace {

constexpr absl::string_view kSymbolicPrefix = "ref: ";

// A linked work tree's files are like the repository's own.
std::string WithoutWorkTree(const std::string& file) {
  const size_t end = file.find('/', sizeof("worktrees"));
  return file.starts_with("worktrees/") && end != std::string::npos ? file.substr(end + 1) : file;
}

}  // namespace

absl::StatusOr<RefState> RefState::Read(const GitCommand& git) {
  ASSIGN_OR_RETURN(const std::string listed,
                   git.Run({"for-each-ref", "--format=%(refname) %(objectname) %(symref)"}));
  RefState state;
  for (const absl::string_view line : absl::StrSplit(listed, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> fields = absl::StrSplit(line, ' ', absl::SkipEmpty());
    if (fields.size() == 2) state.values[fields[0]] = fields[1];
  }
  if (auto top = state.values.extract(kStashRef)) {
    state.stash = git.List({"rev-list", "--walk-reflogs", kStashRef, "--"});
    if (state.stash.empty()) state.stash = {top.mapped()};
    std::ranges::reverse(state.stash);
  }
  std::vector<std::string> heads = {"HEAD"};
  for (const std::string& name : ListFolder(git.git_folder() + "/worktrees"))
    heads.push_back(absl::StrCat("worktrees/", name, "/HEAD"));
  for (const std::string& head : heads) {
    if (const std::string branch = git.Line({"symbolic-ref", "-q", head}); !branch.empty())
      state.values[head] = absl::StrCat(kSymbolicPrefix, branch);
    else if (std::string commit = git.Line({"rev-parse", "-q", "--verify", head + "^{commit}"});
             !commit.empty())
      state.values[head] = std::move(commit);
  }
  return state;
}

std::string RefState::ValueOf(const std::string& name) const {
  const auto found = values.find(name);
  return found == values.end() ? "" : found->second;
}

std::string RefState::ValueOf(const RefUpdate& update) const {
  if (update.name != kStashRef) return ValueOf(update.name);
  const std::string entry = update.from + update.to;
  return std::ranges::count(stash, entry) > 0 ? entry : "";
}

std::string RefState::BranchOf(const std::string& head) const {
  const std::string value = ValueOf(head);
  return absl::StartsWith(value, kSymbolicPrefix) ? value.substr(kSymbolicPrefix.size()) : head;
}

void RefState::Set(const RefUpdate& update) {
  if (update.name == kStashRef) {
    std::erase(stash, update.from);
    if (!update.to.empty()) stash.push_back(update.to);
  } else if (update.to.empty()) {
    values.erase(update.name);
  } else {
    values[update.name] = update.to;
  }
}

std::string RefState::AsExclusions() const {
  std::string lines;
  for (const auto& [name, value] : values) {
    if (IsObjectId(value)) absl::StrAppend(&lines, "^", value, "\n");
  }
  for (const std::string& entry : stash) absl::StrAppend(&lines, "^", entry, "\n");
  return lines;
}

std::vector<RefUpdate> CompareRefs(const std::string& git_folder, const RefState& before,
                                   const RefState& after) {
  std::map<std::string, std::string> both = before.values;
  both.insert(after.values.begin(), after.values.end());
  std::vector<RefUpdate> updates;
  for (const auto& [name, unused] : both) {
    RefUpdate update{git_folder, name, before.ValueOf(name), after.ValueOf(name)};
    // A work tree that comes or goes does so with its files.
    const bool comes_or_goes = update.is_head() && (update.from.empty() || update.to.empty());
    if (update.from != update.to && (!comes_or_goes || IsObjectId(update.to)))
      updates.push_back(std::move(update));
  }
  // HEADs last, so that the branch that one is to be on is there by then.
  StableSort(updates, std::less(), &RefUpdate::is_head);
  // The newest first, so that the reverse puts them back in their order.
  for (auto entry = before.stash.rbegin(); entry != before.stash.rend(); ++entry) {
    if (std::ranges::count(after.stash, *entry) == 0)
      updates.push_back({git_folder, kStashRef, *entry, ""});
  }
  for (const std::string& entry : after.stash) {
    if (std::ranges::count(before.stash, entry) == 0)
      updates.push_back({git_folder, kStashRef, "", entry});
  }
  return updates;
}

bool IsObjectId(absl::string_view value) {
  return (value.size() == 40 || value.size() == 64) &&
         value.find_first_not_of("0123456789abcdef") == absl::string_view::npos;
}

bool HoldsRefs(const std::string& file) {
  return !file.ends_with(".lock") &&
         MatchesAny(WithoutWorkTree(file),
                    {"HEAD", "packed-refs", "refs/*", "reftable/*", "logs/refs/stash", "shallow"});
}

bool IsGitData(const std::string& file) {
  const std::string own = WithoutWorkTree(file);
  return MatchesAny(own.substr(0, own.find('/')),
                    {"HEAD", "*_HEAD", "packed-refs", "refs", "reftable", "logs", "shallow",
                     "objects", "index", "sharedindex.*", "AUTO_MERGE", "MERGE_*", "BISECT_*",
                     "*_EDITMSG", "SQUASH_MSG", "rebase-*", "sequencer", "gc.*", "*.lock"});
}

}  // namespace picket
