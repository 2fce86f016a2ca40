// Passes records on as they are written: to stdout, syslog or a webhook. None of them can hold the
// agent up, and what one drops is counted.
#ifndef PICKET_AGENT_OUTPUTS_H_
#define PICKET_AGENT_OUTPUTS_H_

#include <memory>
#include <string>
#include <vector>

#include "agent/api/output_config.h"
#include "agent/metrics.h"
#include "audit/trail/trail_writer.h"

namespace picket {

class Outputs {
 public:
  Outputs(const std::vector<OutputConfig>& configs, Metrics& metrics);
  // Gives what is queued a few seconds to get out.
  ~Outputs();

  // Returns an empty function where no output is configured.
  TrailWriter::Observer Observer();

 private:
  class Queue;
  std::vector<std::shared_ptr<Queue>> queues_;
};

}  // namespace picket

#endif  // PICKET_AGENT_OUTPUTS_H_
