// A container as NRI describes it, in the terms that the agent has from the OCI hook.
#ifndef PICKET_AGENT_CONTAINERS_NRI_NRI_CONTAINER_H_
#define PICKET_AGENT_CONTAINERS_NRI_NRI_CONTAINER_H_

#include <optional>
#include <string>

#include "agent/api/messages.h"
#include "base/proto.h"

namespace picket {

struct NriContainer {
  // From the messages PodSandbox and Container.
  static NriContainer Parse(const ProtoMessage& pod, const ProtoMessage& container);

  ContainerRequest request;
  // An older runtime does not say which seccomp profile a container has, so none can be added to.
  bool tells_seccomp = false;
};

// A CreateContainerResponse that gives the container this profile.
std::string SeccompAdjustment(const Json& profile);

}  // namespace picket

#endif  // PICKET_AGENT_CONTAINERS_NRI_NRI_CONTAINER_H_
