// Decides which of the node's containers are guarded, and under what.
#ifndef PICKET_AGENT_CONTAINERS_CONTAINER_MANAGER_H_
#define PICKET_AGENT_CONTAINERS_CONTAINER_MANAGER_H_

#include <memory>

#include "agent/warden.h"

namespace picket {

std::unique_ptr<Warden> MakeContainerWarden();

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_CONTAINER_MANAGER_H_
