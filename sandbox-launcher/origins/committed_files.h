// What the sandbox's repositories had committed, at the start, of the files that rules guard.
#ifndef PICKET_SANDBOX_LAUNCHER_ORIGINS_COMMITTED_FILES_H_
#define PICKET_SANDBOX_LAUNCHER_ORIGINS_COMMITTED_FILES_H_

#include <string>
#include <vector>

#include "base/reflect.h"
#include "sandbox-launcher/caller.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

class GuardedPaths;

struct CommittedFiles {
  // Whether this open file has the content of one of them, but for its line ends.
  bool HasContentOf(const Fd& file) const;

  std::vector<std::string> files;    // sorted: where the work trees have them, changed or not
  std::vector<std::string> folders;  // the guarded ones above those
  std::vector<std::string> blobs;    // their object IDs, sorted
  PICKET_FIELDS(files, folders, blobs)
};

// An index only says which paths to ask about: the answer comes from HEAD. Whatever cannot be found
// out is left out, with a line in `warnings`.
CommittedFiles FindCommittedFiles(const Caller& caller, const MountPlan& mount_plan,
                                  GuardedPaths& guarded, std::vector<std::string>& warnings);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_ORIGINS_COMMITTED_FILES_H_
