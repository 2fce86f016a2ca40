// What the workload did to the refs of a repository under review, and what can become of that on
// the host.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_REF_CHANGES_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_REF_CHANGES_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sandbox-launcher/git/host_repository.h"
#include "sandbox-launcher/git/ref_view.h"
#include "sandbox-launcher/review/changes.h"

namespace picket {

struct RefChange {
  bool has_work() const { return updates || !branch.empty(); }

  RefUpdate update;  // from the host's value to the workload's
  std::string base;  // the value that the workload began with
  // Whether the host's ref can take it. If not, `note` says why.
  bool updates = false;
  std::string note;
  // A branch of Picket's that gets its commits. Empty if the host has them.
  std::string branch;
  std::string hazard;
  // Where a work tree is on this ref: the files that the update changes, by their whole paths.
  ChangedBlobs files;
};

struct CommittedFile {
  std::string blob;  // empty if it was deleted
  std::string ref;   // the path of the ref that takes the work tree there, if any does
};

struct RepositoryChanges {
  std::string git_folder;
  std::string error;                   // why git cannot read the refs. All else is then empty
  std::optional<HostRepository> host;  // empty too where the workload changed no ref
  std::optional<RefView> view;         // the workload's
  RefState base;
  std::vector<RefChange> refs;
  // What the commits of the workload's work trees changed, by whole paths.
  std::map<std::string, CommittedFile> committed;
  bool host_has_moved = false;
};

RepositoryChanges FindRefChanges(const Caller& caller, const PersistentState& kept,
                                 const ContentStore& store, const ChangedRepository& repository);

// Why this change of a ref needs the user's word, or nothing. `git` has both values' objects.
std::string HazardOfRefUpdate(const GitCommand& git, const RefUpdate& update);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_REF_CHANGES_H_
