// Brings a workload's commits into a repository of the user's, and moves its refs. It tells the
// user as it goes.
#ifndef PICKET_SANDBOX_LAUNCHER_REVIEW_APPLY_REFS_H_
#define PICKET_SANDBOX_LAUNCHER_REVIEW_APPLY_REFS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "sandbox-launcher/review/hazards.h"
#include "sandbox-launcher/review/ref_changes.h"

namespace picket {

class RefApplier {
 public:
  // `chosen` is empty for all. With `flagged`, or if it is named, a flagged change is taken too.
  RefApplier(const PersistentState& kept, RepositoryChanges& repository,
             const std::vector<std::string>& chosen, bool flagged);

  // Those that it will make, if their files are applied.
  std::vector<RefUpdate> Updates() const;
  bool Takes(const std::string& ref_path) const;

  // First: the objects, and Picket's own branches. Returns whether the host now has every commit.
  bool BringCommits();
  // Then, once the files are applied. `pending` has the paths of those that are not.
  void UpdateRefs(const std::set<std::string>& pending, Hazards& hazards);

  size_t applied = 0;
  size_t failed = 0;

 private:
  bool IsNamed(const RefChange& change) const;
  bool IsTaken(const RefChange& change) const;
  absl::Status BringObjects(const std::vector<const RefChange*>& changes);
  absl::Status PutOnBranch(const RefChange& change);
  std::string WhatItWaitsFor(const RefChange& change, const std::set<std::string>& pending,
                             Hazards& hazards) const;
  std::string NameOfRef(const RefChange& change) const;
  void Fail(const RefChange& change, const absl::Status& error);

  const PersistentState& kept_;
  RepositoryChanges& repository_;
  const std::vector<std::string>& chosen_;
  const bool flagged_;
  std::set<const RefChange*> failures_;
  std::map<const RefChange*, std::string> branches_;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_REVIEW_APPLY_REFS_H_
