// What all of an agent's sandboxes share.
#ifndef PICKET_AGENT_NODE_H_
#define PICKET_AGENT_NODE_H_

#include <functional>

#include "absl/container/flat_hash_map.h"
#include "agent/api/config.h"
#include "agent/metrics.h"
#include "agent/outputs/outputs.h"
#include "agent/recording/trail_syncer.h"
#include "agent/recording/unfinished_trails.h"
#include "audit/trail/node_key.h"
#include "base/event_loop.h"
#include "sensor/sensor.h"

namespace picket {

class WatchedSandbox;
// The sandboxes that the sensor judges, by the IDs of their cgroups. Events are routed by it.
using SandboxIndex = absl::flat_hash_map<uint64_t, WatchedSandbox*>;

struct Node {
  // Records the events that are in the ring.
  void Drain() const {
    sensor.Drain();
    flush_trails();
  }

  const StateFolder& state;
  const AgentConfig& config;
  const NodeKey& key;
  Sensor& sensor;
  Metrics& metrics;
  Outputs& outputs;
  EventLoop& loop;
  TrailSyncer& syncer;
  UnfinishedTrails& unfinished;
  SandboxIndex& sandboxes;
  std::function<void()> flush_trails;
  std::function<void()> flush_later;  // within kFlushInterval
  // Both apply the retention: the first to a trail that has just grown, the second after a run.
  std::function<void()> prune_now;
  std::function<void()> prune_soon;
};

}  // namespace picket

#endif  // PICKET_AGENT_NODE_H_
