// The person behind sudo or the service, and how Picket becomes root for them through sudo.
#ifndef PICKET_SANDBOX_LAUNCHER_CALLER_H_
#define PICKET_SANDBOX_LAUNCHER_CALLER_H_

#include <sys/types.h>
#include <unistd.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/trail/state_folder.h"
#include "base/fd.h"
#include "base/status.h"

namespace picket {

// Goes first on the command line of a Picket that elevated itself, followed by its value.
inline constexpr const char* kElevatedFlag = "--elevated-from";

struct Caller {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;  // the supplementary ones
  std::string name;
  std::string home;
  // Data for the workload. Root never looks for programs by it.
  std::map<std::string, std::string> environment;
  StateFolder state = StateFolder::FromEnvironment();
  // The process whose limits, umask and so on are the caller's: this one, or the next.
  pid_t process = getpid();
  // The unprivileged Picket that is waiting for this one, as a pidfd.
  Fd elevated_from;
  // Whether they came through the service, and so must gain nothing. `cgroup` is then the folder of
  // their own group in cgroup v2.
  bool served = false;
  std::string cgroup;

  std::optional<std::string> Variable(const std::string& variable) const;
};

// `handover` is the value of kElevatedFlag, or empty.
absl::StatusOr<Caller> IdentifyCaller(const std::string& handover);

// Sets the environment, and then the name and the home, of a caller whose IDs are known.
void DescribeCaller(const std::vector<std::string>& environment, Caller& caller);

// Runs this program again through sudo, and returns its exit status.
absl::StatusOr<int> RunThroughSudo(const std::vector<std::string>& arguments);

}  // namespace picket

#endif  // PICKET_SANDBOX_LAUNCHER_CALLER_H_
