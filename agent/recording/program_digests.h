// The SHA-256 of programs' files, for all of the node's sandboxes. Other threads read the files, so
// that a large one, or one on a stalled file system, holds up the recording only briefly.
#ifndef PICKET_AGENT_RECORDING_PROGRAM_DIGESTS_H_
#define PICKET_AGENT_RECORDING_PROGRAM_DIGESTS_H_

#include <absl/time/time.h>

#include <array>
#include <future>
#include <map>
#include <string>
#include <vector>

#include "sensor/sensor.h"

namespace picket {

class ProgramDigests {
 public:
  static ProgramDigests& OfNode();

  // Returns nothing if the file is gone, or is not read in time; a later exec may then find it.
  // `exec` must come from this kernel. `neighbour` is the host's ID of a process under the same
  // root. With `is_needed`, it waits longer.
  std::string Find(const EventView& exec, uint32_t neighbour, bool is_needed);

 private:
  using Identity = std::array<uint64_t, 4>;  // device, inode, ctime and size

  std::map<Identity, std::shared_future<std::string>> digests_;
  std::vector<std::shared_future<std::string>> under_way_;
  // How long the agent may still wait. It grows by a tenth of the time that passes.
  absl::Duration credit_;
  absl::Time credited_ = absl::UnixEpoch();
};

}  // namespace picket

#endif  // PICKET_AGENT_RECORDING_PROGRAM_DIGESTS_H_
