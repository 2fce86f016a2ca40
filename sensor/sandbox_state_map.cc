#include "sensor/sandbox_state_map.h"

#include <atomic>

namespace picket {

absl::StatusOr<SandboxStateMap> SandboxStateMap::Create(std::vector<Fd> fds, uint32_t slot) {
  constexpr size_t kPage = 4096;
  if (fds.size() < 2) return Error("the agent did not pass the sensor's descriptors");
  SandboxStateMap view;
  view.fds_ = std::move(fds);
  ASSIGN_OR_RETURN(view.sandbox_, Mapping::Shared(view.fds_[0].get(), slot * sizeof(pk_sandbox),
                                                  sizeof(pk_sandbox)));
  ASSIGN_OR_RETURN(view.consumer_, Mapping::Shared(view.doorbell(), 0, kPage));
  ASSIGN_OR_RETURN(view.producer_, Mapping::Shared(view.doorbell(), kPage, kPage, PROT_READ));
  return view;
}

void SandboxStateMap::AddMarks(uint64_t marks) const {
  if (marks == 0) return;
  pk_sandbox& sandbox = *sandbox_.As<pk_sandbox>();
  std::atomic_ref(sandbox.binding.marks) |= marks;
  std::atomic_ref(sandbox.markings)++;
}

// Frees all rings but the last. An empty buffer would hide it from supervisors not yet awake.
void SandboxStateMap::AnswerDoorbell() const {
  constexpr uint64_t kRingBytes = 16;
  const uint64_t produced = *producer_.As<volatile uint64_t>();
  if (produced >= kRingBytes) *consumer_.As<volatile uint64_t>() = produced - kRingBytes;
}

}  // namespace picket
