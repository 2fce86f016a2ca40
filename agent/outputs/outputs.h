// Passes the trails' records on: to stdout, syslog, a webhook or OTLP. Each output reads the trails
// itself, so none can hold the agent up, and an outage or a restart loses nothing.
#ifndef PICKET_AGENT_OUTPUTS_OUTPUTS_H_
#define PICKET_AGENT_OUTPUTS_OUTPUTS_H_

#include <memory>
#include <vector>

#include "agent/api/config.h"
#include "agent/metrics.h"
#include "audit/trail/trail_writer.h"

namespace picket {

class Shipper;

class Outputs {
 public:
  Outputs(const AgentConfig& config, const StateFolder& state, Metrics& metrics);
  // Gives what is unsent a few seconds to get out.
  ~Outputs();

  // Call it once this thread has blocked the signals that it waits for.
  absl::Status Start();
  // Has the writer's piece sent, up to its end. With `is_inherited`, an earlier agent began it.
  void Follow(TrailWriter& writer, bool is_inherited = false);
  // Updates their metrics.
  void Measure();

 private:
  std::vector<std::shared_ptr<Shipper>> shippers_;
};

}  // namespace picket

#endif  // PICKET_AGENT_OUTPUTS_OUTPUTS_H_
