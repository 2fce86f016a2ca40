#include "sensor/sandbox_state_map.h"

#include <atomic>
#include <utility>

namespace picket {

absl::StatusOr<SandboxStateMap> SandboxStateMap::Create(std::vector<Fd> fds, uint32_t slot) {
  if (fds.size() < 2) return Error("the agent did not pass the sensor's descriptors");
  SandboxStateMap map;
  map.fds_ = std::move(fds);
  ASSIGN_OR_RETURN(
      map.page_, Mapping::Shared(map.fds_[0].get(), slot * sizeof(pk_sandbox), sizeof(pk_sandbox)));
  ASSIGN_OR_RETURN(map.doorbell_, Doorbell::Open(map.fds_[1].get()));
  return map;
}

void AddMarks(pk_sandbox& state, uint64_t marks) {
  if (marks == 0) return;
  std::atomic_ref(state.binding.marks) |= marks;
  std::atomic_ref(state.markings)++;
}

}  // namespace picket
