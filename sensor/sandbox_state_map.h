// A supervisor's mapping of its sandbox's state in the sensor. It works whether or not the agent
// lives.
#ifndef PICKET_SENSOR_SANDBOX_STATE_MAP_H_
#define PICKET_SENSOR_SANDBOX_STATE_MAP_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/fd.h"
#include "base/status.h"
#include "bpf/abi.h"
#include "sensor/doorbell.h"

namespace picket {

class SandboxStateMap {
 public:
  // `fds` are Sensor::SupervisorFds. Holding them keeps the sensor loaded.
  static absl::StatusOr<SandboxStateMap> Create(std::vector<Fd> fds, uint32_t slot);

  pk_sandbox& state() const { return *page_.As<pk_sandbox>(); }
  const Doorbell& doorbell() const { return doorbell_; }
  // The sensor's map of that name, or -1.
  int FindMap(absl::string_view name) const;

 private:
  std::vector<Fd> fds_;
  Mapping page_;
  Doorbell doorbell_;
};

// Sets marks whose cause the sensor did not see itself.
void AddMarks(pk_sandbox& state, uint64_t marks);

// Sets the ports of the sandbox's loopback that lead to the host's. The list may only grow.
inline void SetHostPorts(pk_sandbox& state, const std::vector<uint16_t>& ports) {
  std::copy_n(ports.begin(), std::min<size_t>(ports.size(), PK_MAX_HOST_PORTS), state.host_ports);
}

}  // namespace picket

#endif  // PICKET_SENSOR_SANDBOX_STATE_MAP_H_
