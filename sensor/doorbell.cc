#include "sensor/doorbell.h"

#include <cstdint>

namespace picket {

absl::StatusOr<Doorbell> Doorbell::Open(int map) {
  constexpr size_t kPage = 4096;
  Doorbell doorbell;
  doorbell.map_ = map;
  ASSIGN_OR_RETURN(doorbell.consumer_, Mapping::Shared(map, 0, kPage));
  ASSIGN_OR_RETURN(doorbell.producer_, Mapping::Shared(map, kPage, kPage, PROT_READ));
  return doorbell;
}

// Frees all rings but the last. An empty buffer would hide it from supervisors not yet awake.
void Doorbell::Acknowledge() const {
  constexpr uint64_t kRingBytes = 16;
  const uint64_t produced = *producer_.As<volatile uint64_t>();
  if (produced >= kRingBytes) *consumer_.As<volatile uint64_t>() = produced - kRingBytes;
}

}  // namespace picket
