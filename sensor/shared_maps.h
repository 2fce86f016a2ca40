// How a new sensor comes by the state of the one that it replaces. Gateways have the maps of
// sandboxes and tickets open, so their connections outlast the change only if those are shared.
#ifndef PICKET_SENSOR_SHARED_MAPS_H_
#define PICKET_SENSOR_SHARED_MAPS_H_

#include <linux/bpf.h>

#include "sensor/sensor_objects.h"

struct bpf_object;

namespace picket {

// Before `next` is loaded. Fails for a map that can neither be shared nor copied.
absl::Status ShareMaps(const SensorObjects& earlier, bpf_object* next);

// Copies the rest, while no workload runs. From then on, `next` judges the same cgroups.
absl::Status CopyUnsharedMaps(const SensorObjects& earlier, const SensorObjects& next);

// From then on, its programs judge nothing, however long they stay loaded.
void UnbindAll(const SensorObjects& objects);

bpf_map_info InfoOfMap(int map);

}  // namespace picket

#endif  // PICKET_SENSOR_SHARED_MAPS_H_
