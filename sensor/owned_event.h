// An event that did not come from this kernel's ring, but from a runtime's own account.
#ifndef PICKET_SENSOR_OWNED_EVENT_H_
#define PICKET_SENSOR_OWNED_EVENT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/status.h"
#include "sensor/sensor.h"

namespace picket {

struct OwnedEvent {
  // Takes one event off `bytes`, believing nothing. `rules` is how many are in force.
  static absl::StatusOr<OwnedEvent> Take(absl::string_view& bytes, size_t rules);

  // In the ring's layout.
  std::string Bytes() const;
  pk_span AddText(absl::string_view more);

  pk_event head{};
  std::string text;
  std::vector<uint16_t> rules;
};

}  // namespace picket

#endif  // PICKET_SENSOR_OWNED_EVENT_H_
