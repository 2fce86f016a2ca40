// Prometheus metrics. No label names a sandbox.
#ifndef PICKET_AGENT_METRICS_H_
#define PICKET_AGENT_METRICS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "audit/trail/model_records.h"
#include "base/status.h"

namespace picket {

// Where events went missing.
enum class LossStage { kKernel, kRing, kAgent, kGateway, kRuntime, kDiscovery };
// Of a container that a policy selects.
enum class Coverage { kFromStart, kLate, kTraced, kUnseen };
enum class Health { kStuck, kStarting, kReady };

class Metrics {
 public:
  Metrics();
  ~Metrics();

  // Serves /metrics, /healthz and /readyz on "HOST:PORT", or on "PORT" of loopback. `ask` is called
  // for each request, on another thread.
  absl::Status Serve(const std::string& address, std::function<Health()> ask);

  // Returns the address as IP:PORT.
  static absl::StatusOr<std::string> ParseAddress(const std::string& address);

  // Frees the address for the next agent.
  void StopServing();

  void CountEvent(uint8_t kind, uint64_t count = 1);
  // Starts the series at 0, or increase() would miss its first count.
  void ExpectViolations(const std::string& rule, const std::string& action,
                        const std::string& mode);
  void CountViolation(const std::string& rule, const std::string& action, const std::string& mode);
  // With 0 events, their number is not known.
  void CountGap(LossStage stage, uint64_t events);
  void CountEgress(uint8_t kind, uint8_t enforced);
  void CountBytes(uint64_t sent, uint64_t received);
  void CountTurn(const ModelRecord& turn);
  void CountToolCall(const std::string& tool, bool is_allowed);
  void CountDropped(const std::string& output, uint64_t records);
  void CountLimit(const std::string& limit);
  void CountStart(const std::string& tier);
  void CountEnd(const std::string& tier, const std::string& reason);

  void SetSensor(const std::string& hooks, bool outdated);
  void SetFill(const std::string& map, uint64_t used, uint64_t capacity);
  void AddContainers(Coverage coverage, int count);
  void CountMissedContainer();
  void CountPolicyLoad(bool valid);
  void SetClusterReachable(bool reachable);

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace picket

#endif  // PICKET_AGENT_METRICS_H_
