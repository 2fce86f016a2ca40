// A repository's refs, and how two states of them differ.
#ifndef PICKET_SANDBOX_LAUNCHER_GIT_REFS_H_
#define PICKET_SANDBOX_LAUNCHER_GIT_REFS_H_

#include <map>
#include <string>
#include <vector>

#include "sandbox-launcher/git/git_command.h"

namespace picket {

inline constexpr const char* kStashRef = "refs/stash";

// A value is an object's ID, "ref: NAME" for a HEAD on a branch, or empty where there is no ref.
// Each entry of the stash counts as a ref of its own.
struct RefUpdate {
  bool is_head() const { return !name.starts_with("refs/"); }
  bool is_branch() const { return name.starts_with("refs/heads/"); }
  std::string path() const { return git_folder + "/" + name; }
  RefUpdate Reversed() const { return {git_folder, name, to, from}; }

  std::string git_folder;  // the common one
  std::string name;        // "HEAD", "worktrees/NAME/HEAD", or one that starts with "refs/"
  std::string from;
  std::string to;
};

struct RefState {
  static absl::StatusOr<RefState> Read(const GitCommand& git);

  std::string ValueOf(const std::string& name) const;
  std::string ValueOf(const RefUpdate& update) const;
  // The branch that a HEAD is on, or its own name if it is detached.
  std::string BranchOf(const std::string& head) const;
  std::string CommitOf(const std::string& head) const { return ValueOf(BranchOf(head)); }
  void Set(const RefUpdate& update);
  // One line for each object that it names, as `git rev-list --stdin` takes those to leave out.
  std::string AsExclusions() const;

  std::map<std::string, std::string> values;
  std::vector<std::string> stash;  // the oldest first
};

std::vector<RefUpdate> CompareRefs(const std::string& git_folder, const RefState& before,
                                   const RefState& after);

bool IsObjectId(absl::string_view value);

// Files of a git folder, by their paths in it. The first kind holds refs. The second also has
// objects, the index and the state of commands, and is never copied from one side to the other.
bool HoldsRefs(const std::string& file);
bool IsGitData(const std::string& file);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_GIT_REFS_H_
