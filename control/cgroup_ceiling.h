// The limits that a cgroup is under.
#ifndef PICKET_CONTROL_CGROUP_CEILING_H_
#define PICKET_CONTROL_CGROUP_CEILING_H_

#include <string>

#include "policy/model.h"

namespace picket {

// The least limits on memory, processors and tasks of a cgroup v2 group and of those above it.
Limits CeilingOfCgroup(const std::string& folder);

}  // namespace picket

#endif  // PICKET_CONTROL_CGROUP_CEILING_H_
