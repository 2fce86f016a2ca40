// The supervisor's end of its sandbox's init.
#ifndef PICKET_SANDBOX_LAUNCHER_INIT_INIT_LINK_H_
#define PICKET_SANDBOX_LAUNCHER_INIT_INIT_LINK_H_

#include <linux/filter.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/status.h"
#include "control/cgroup.h"
#include "sandbox-launcher/init/protocol.h"
#include "sandbox-launcher/mounts/mount_plan.h"

namespace picket {

class Tier;

struct WorkloadSpec {
  std::string folder;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  std::vector<sock_filter> filter;
  InitSpec settings;  // the counts are filled in at the start
};

class InitLink {
 public:
  struct Report {
    InitMessage message;
    Fd fd;
    pid_t sender = 0;
  };

  // Has the tier build the sandbox. The workload does not run yet.
  static absl::StatusOr<InitLink> Spawn(Tier& tier, const MountPlan& mount_plan,
                                        const Cgroup& cgroup, const std::string& stage);
  // Returns init's process ID.
  absl::StatusOr<pid_t> AwaitReady();
  // `passed` is the rest of StartFd. The settings must describe those descriptors.
  absl::Status Start(int32_t command, const WorkloadSpec& workload, std::vector<int> passed);
  // `spec` is an InitSpec with all that follows it.
  absl::Status Start(int32_t command, absl::string_view spec, std::vector<int> passed);

  int fd() const { return control_.get(); }
  // Empty once init is gone.
  std::optional<Report> Receive();
  // Whether a report waits of an exit of the main command that no SIGKILL caused.
  bool HasCleanExit() const;
  void Send(InitMessage message);

 private:
  absl::Status ExplainFailure(absl::string_view otherwise) const;

  Fd control_;
  Fd errors_;
  pid_t pid_ = 0;
};

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_INIT_INIT_LINK_H_
