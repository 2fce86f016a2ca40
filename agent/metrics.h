// Prometheus metrics. No label names a sandbox.
#ifndef PICKET_AGENT_METRICS_H_
#define PICKET_AGENT_METRICS_H_

#include <cstdint>
#include <memory>
#include <string>

#include "base/status.h"

namespace picket {

class Metrics {
 public:
  Metrics();
  ~Metrics();

  // Serves /metrics on "HOST:PORT", or on "PORT" of loopback.
  absl::Status Serve(const std::string& address);

  // Frees the address for the next agent.
  void StopServing();

  void CountEvent(uint8_t kind);
  void CountViolation(const std::string& rule, const std::string& action, const std::string& mode);
  void CountLost(uint64_t events);
  void CountDropped(const std::string& output, uint64_t records);
  void CountLimit(const std::string& limit);
  void CountStart(const std::string& tier);
  void CountEnd(const std::string& tier, const std::string& reason);

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace picket

#endif  // PICKET_AGENT_METRICS_H_
