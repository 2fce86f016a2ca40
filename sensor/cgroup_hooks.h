// The sensor's programs that are attached to each sandbox's cgroup. They have no links, so that
// they last exactly as long as the cgroup.
#ifndef PICKET_SENSOR_CGROUP_HOOKS_H_
#define PICKET_SENSOR_CGROUP_HOOKS_H_

#include <string>

#include "sensor/sensor_objects.h"

namespace picket {

enum class CgroupHooks {
  kJudging,   // connections and datagrams
  kHiding,    // that they are steered to a gateway
  kAttached,  // what a container has no seccomp filter for
};

absl::Status AttachCgroupHooks(const SensorObjects& objects, const std::string& cgroup,
                               CgroupHooks which);
void DetachCgroupHooks(const SensorObjects& objects, const std::string& cgroup);

// Puts each of these programs in the place of its namesake from another sensor, in one step. A
// cgroup that has gone is no failure.
absl::Status ReplaceCgroupHooks(const SensorObjects& objects, const std::string& cgroup);

}  // namespace picket

#endif  // PICKET_SENSOR_CGROUP_HOOKS_H_
