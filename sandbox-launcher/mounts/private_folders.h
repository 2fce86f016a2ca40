// The place on the state folder's disk that holds one run's home, /tmp and /var/tmp.
#ifndef PICKET_SANDBOX_LAUNCHER_MOUNTS_PRIVATE_FOLDERS_H_
#define PICKET_SANDBOX_LAUNCHER_MOUNTS_PRIVATE_FOLDERS_H_

#include <string>

#include "absl/time/time.h"
#include "audit/trail/state_folder.h"
#include "base/fd.h"

namespace picket {

class PrivateFolders {
 public:
  static absl::StatusOr<PrivateFolders> Create(const StateFolder& state, const std::string& run);

  const std::string& path() const { return path_; }

  // Fails once they hold more than is left of a disk that is nearly full, since the trails of every
  // sandbox need that disk. Otherwise returns how long the next check can wait.
  absl::StatusOr<absl::Duration> CheckRoom() const;

  // Call it once the workload is gone. Also removes those of runs whose supervisors were killed.
  absl::Status Remove();

 private:
  std::string path_;
  Fd lock_;  // tells other runs that this one is alive
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_MOUNTS_PRIVATE_FOLDERS_H_
