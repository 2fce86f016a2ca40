// What outlasts a run: a home folder, pending changes, an agent's state, a pipeline's results. Each
// is a folder of its user's own, so that reading and removing it needs no root.
#ifndef PICKET_SANDBOX_LAUNCHER_WORKSPACE_PERSISTENT_STATE_H_
#define PICKET_SANDBOX_LAUNCHER_WORKSPACE_PERSISTENT_STATE_H_

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "sandbox-launcher/caller.h"

namespace picket {

class PersistentState {
 public:
  // Only in a note of version 1. Of a pending change: when the workload's view of the path began,
  // and whether the host had it.
  struct Basis {
    int64_t since_ns = 0;
    bool existed = false;
  };

  // Makes it if need be, and locks it. `shared` admits other runs.
  static absl::StatusOr<PersistentState> Claim(const Caller& caller, const std::string& name,
                                               bool shared = false);
  // Fails with NotFound.
  static absl::StatusOr<PersistentState> Find(const Caller& caller, const std::string& name);
  static std::vector<std::string> Names(const Caller& caller);
  // The folder that holds all of a user's. Only root can make it.
  static std::string FolderOf(const Caller& caller);
  static absl::Status MakeFolderFor(const Caller& caller);

  // Fails with Unavailable while a run, or another command, uses it.
  absl::Status Lock(bool shared = false);
  absl::Status Save() const;
  // A folder in it, made if need be for the caller.
  absl::StatusOr<std::string> Part(const std::string& part) const;
  bool Has(const std::string& part) const;
  bool HasPending() const;
  // Also removes it whole, once nothing else is left.
  absl::Status RemoveParts(const std::vector<std::string>& parts);
  std::vector<std::string> Parts() const;

  const std::string& name() const { return name_; }
  const std::string& path() const { return path_; }

  // These describe the pending changes.
  std::string workspace;
  std::string git_folder;  // under review too, where it is outside the workspace
  int64_t last_start_ns = 0;
  bool settled = false;  // the base of each change has been noted since the last run
  std::vector<std::string> trails;
  std::map<std::string, Basis> bases;

 private:
  absl::Status Load();

  std::string name_;
  std::string path_;
  uid_t uid_ = 0;
  gid_t gid_ = 0;
  Fd lock_;
};

// Parts of a kept sandbox.
inline constexpr const char* kHomePart = "home";
inline constexpr const char* kChangesPart = "changes";
inline constexpr const char* kHeldPart = "held";  // hooks and settings of git's, from a direct run
inline constexpr const char* kGitChangesFolder = "changes/git";

// Also where its folders are read-only.
absl::Status RemoveTree(const std::string& path);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_WORKSPACE_PERSISTENT_STATE_H_
