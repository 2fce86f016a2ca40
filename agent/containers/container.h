// What is known of a container that Picket did not launch.
#ifndef PICKET_AGENT_CONTAINERS_CONTAINER_H_
#define PICKET_AGENT_CONTAINERS_CONTAINER_H_

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

#include "agent/api/messages.h"
#include "agent/containers/selection.h"
#include "base/status.h"
#include "policy/model.h"

namespace picket {

struct Container {
  // From the hook's request, while its runtime waits.
  static absl::StatusOr<Container> Starting(const ContainerRequest& request);
  // One that has been found in this cgroup.
  static absl::StatusOr<Container> Running(const std::string& id, const std::string& cgroup);

  // Its fields of a trail's first record.
  StartRecord Describe() const;
  static Container Restore(const StartRecord& start);

  // Where this process sees the container's files.
  std::string Root() const;
  // Sets `resolver` and `search` from its resolv.conf. Returns whether they have changed.
  bool ReadResolver();
  // Its short name, as a sandbox.
  std::string SandboxId() const;

  std::string id;  // the runtime's
  PodName pod;
  std::string uid;  // the pod's
  std::string name;
  std::string image;
  Labels labels;
  pid_t pid = 0;  // of its first process
  std::string cgroup;
  std::vector<std::string> command;
  Anchors anchors;
  std::string user;
  // As it began, since the workload may rewrite resolv.conf.
  std::string resolver;
  std::vector<std::string> search;
  bool privileged = false;  // it has CAP_SYS_ADMIN, and so could leave its cgroup or hide a path
  bool late = false;        // it ran before it was bound
  bool under_gvisor = false;
  bool has_pause = false;         // under gVisor, its first process is a pod's pause container
  bool offline = false;           // gVisor gives it no network
  Json seccomp;                   // its profile, if its runtime has said, until it is bound
  std::set<std::string> refused;  // the calls of its first policy that the profile refuses
  std::string step;               // the resource of the pipeline's step that it runs, if it does
  std::string root_before_start;  // until its runtime has entered it
};

// The folder of the process's cgroup v2 group.
absl::StatusOr<std::string> CgroupOfProcess(pid_t pid);
// Where that hierarchy is mounted.
absl::StatusOr<std::string> CgroupMount();
// Whether it is, or is below, that of the pod. The cgroupfs and the systemd layout spell its UID
// differently.
bool IsCgroupOfPod(const std::string& cgroup, const std::string& uid);

// A file of /proc whose items each end in a zero byte.
std::vector<std::string> ReadProcessList(pid_t pid, const char* file);

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_CONTAINER_H_
