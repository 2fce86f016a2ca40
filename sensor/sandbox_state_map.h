// A supervisor's direct line to the sensor, which works whether or not the agent is alive.
#ifndef PICKET_SENSOR_SANDBOX_STATE_MAP_H_
#define PICKET_SENSOR_SANDBOX_STATE_MAP_H_

#include <cstdint>
#include <vector>

#include "base/fd.h"
#include "base/status.h"
#include "bpf/abi.h"
#include "control/freezer.h"

namespace picket {

class SandboxStateMap {
 public:
  // `fds` are Sensor::SupervisorFds.
  static absl::StatusOr<SandboxStateMap> Create(std::vector<Fd> fds, uint32_t slot);

  // Watch it edge-triggered. It rings for every sandbox, so look at state() to see if it is this
  // one.
  int doorbell() const { return fds_[1].get(); }
  void AnswerDoorbell() const;

  const volatile pk_sandbox& state() const { return *sandbox_.As<pk_sandbox>(); }

  Freezer FreezerOf(const std::string& cgroup) const {
    return {cgroup, sandbox_.As<pk_sandbox>()->freeze_reasons};
  }

  // For marks that were set out of the sensor's sight.
  void AddMarks(uint64_t marks) const;

 private:
  std::vector<Fd> fds_;
  Mapping sandbox_;
  Mapping consumer_;
  Mapping producer_;
};

}  // namespace picket

#endif  // PICKET_SENSOR_SANDBOX_STATE_MAP_H_
