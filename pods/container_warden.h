// Decides which of the node's containers are guarded, and under what.
#ifndef PICKET_PODS_CONTAINER_WARDEN_H_
#define PICKET_PODS_CONTAINER_WARDEN_H_

#include <memory>

#include "agent/warden.h"

namespace picket {

std::unique_ptr<Warden> MakeContainerWarden();

}  // namespace picket

#endif  // PICKET_PODS_CONTAINER_WARDEN_H_
