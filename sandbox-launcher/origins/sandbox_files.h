// A sandbox's files, as its workload sees them and with its rights.
#ifndef PICKET_SANDBOX_LAUNCHER_ORIGINS_SANDBOX_FILES_H_
#define PICKET_SANDBOX_LAUNCHER_ORIGINS_SANDBOX_FILES_H_

#include <sys/stat.h>

#include <map>
#include <optional>
#include <string>

#include "base/fd.h"
#include "sandbox-launcher/mounts/mount_plan.h"
#include "sandbox-launcher/origins/committed_files.h"

namespace picket {

// The pk_origin that all files of the mount have, or 0 where others can write there too.
uint8_t OriginOfMount(const PlannedMount& mount, const Anchors& anchors);

class SandboxFiles {
 public:
  struct Examined {
    struct statx info{};
    bool is_committed = false;  // by its content
  };

  // The other two outlive it.
  SandboxFiles(Fd root, const MountPlan& mount_plan, const CommittedFiles& committed);

  // These follow no link.
  Fd Open(const std::string& path, int flags) const;
  std::optional<struct statx> Stat(const std::string& path) const;
  std::optional<Examined> Examine(const std::string& path) const;
  // The names in a folder, each with whether it is a folder too. Leaves out all but those and
  // files.
  std::map<std::string, bool> List(const std::string& folder) const;

  const MountPlan& mount_plan() const { return mount_plan_; }
  const CommittedFiles& committed() const { return committed_; }

 private:
  Fd root_;
  const MountPlan& mount_plan_;
  const CommittedFiles& committed_;
};

bool IsSameState(const struct statx& one, const struct statx& other);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_ORIGINS_SANDBOX_FILES_H_
