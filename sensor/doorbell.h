// How the sensor wakes user space, without the agent's help, when a rule has begun a kill or a
// freeze.
#ifndef PICKET_SENSOR_DOORBELL_H_
#define PICKET_SENSOR_DOORBELL_H_

#include "base/fd.h"
#include "base/status.h"

namespace picket {

class Doorbell {
 public:
  // `map` is the sensor's map of that name, and must stay open.
  static absl::StatusOr<Doorbell> Open(int map);

  // Watch it edge-triggered. It rings for every sandbox, so each listener looks at its own.
  int fd() const { return map_; }
  // Call it after each ring, or the map fills up.
  void Acknowledge() const;

 private:
  int map_ = -1;
  Mapping consumer_;
  Mapping producer_;
};

}  // namespace picket

#endif  // PICKET_SENSOR_DOORBELL_H_
