// Prometheus metrics. No label names a sandbox.
#ifndef PICKET_AGENT_METRICS_H_
#define PICKET_AGENT_METRICS_H_

#include <absl/time/time.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "audit/trail/model_records.h"
#include "base/status.h"

namespace picket {

// Where events went missing.
enum class LossStage { kKernel, kRing, kAgent, kGateway, kRuntime, kDiscovery };
// Of a container that a policy selects.
enum class Coverage { kFromStart, kLate, kTraced, kUnseen };
struct RuleSummary;

class Metrics {
 public:
  Metrics();
  ~Metrics();

  // In Prometheus's text format. Any thread may call it.
  std::string Scrape();

  void CountEvent(uint8_t kind, uint64_t count = 1);
  // These three start series at 0, or increase() would miss their first counts.
  void ExpectViolations(const std::vector<RuleSummary>& rules);
  void ExpectNamespace(const std::string& space);
  void ExpectOutput(const std::string& output);
  // `space` is a pod's namespace, or empty.
  void CountViolation(const RuleSummary& rule, const std::string& space);
  // With 0 events, their number is not known.
  void CountGap(LossStage stage, uint64_t events);
  void CountEgress(uint8_t kind, uint8_t enforced);
  void CountBytes(uint64_t sent, uint64_t received);
  void CountTurn(const ModelRecord& turn);
  void CountToolCall(const std::string& tool, bool is_allowed);
  void CountDropped(const std::string& output, uint64_t records);
  void CountUnsentPiece(const std::string& output);
  void SetOutputLag(const std::string& output, absl::Duration lag);
  void SetFrozen(const std::map<std::string, int>& by_tier);
  void CountLimit(const std::string& limit);
  void CountStart(const std::string& tier);
  void CountEnd(const std::string& tier, const std::string& reason);

  void SetSensor(const std::string& hooks, bool outdated);
  void SetFill(const std::string& map, uint64_t used, uint64_t capacity);
  void AddContainers(Coverage coverage, int count);
  void CountMissedContainer();
  void CountPolicyLoad(bool valid);
  void SetPolicyErrors(bool has_errors);
  void SetClusterReachable(bool reachable);
  void SetNriConnected(bool connected);

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace picket

#endif  // PICKET_AGENT_METRICS_H_
