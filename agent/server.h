// Puts the agent's parts together, hands each request to the part that serves it, and decides when
// to leave.
#ifndef PICKET_AGENT_SERVER_H_
#define PICKET_AGENT_SERVER_H_

#include <optional>

#include "agent/client_connections.h"
#include "agent/containers/container_manager.h"
#include "agent/node.h"
#include "agent/node_sensor.h"
#include "agent/recording/retention_scheduler.h"
#include "agent/recovery.h"
#include "agent/sandbox_manager.h"

namespace picket {

// How long an agent that was started on demand outlives its last client.
inline constexpr absl::Duration kIdleLife = absl::Seconds(3);

class Server {
 public:
  Server(const StateFolder& state, const AgentConfig& config, const NodeKey& key, Metrics& metrics,
         Outputs& outputs, EventLoop& loop, bool on_demand);
  // Leaves the sensor's bindings in the kernel, for the next agent.
  ~Server();

  absl::Status Start(Fd listener);
  // Leaves the sandboxes running, and their trails whole, for the next agent. Then stops the loop.
  void Shutdown();

  // Whether it has stopped so that the next server can use a new key.
  bool has_retired_key() const { return has_retired_key_; }

 private:
  Node node();
  void OnEvent(const EventView& event);
  void FlushTrails();
  void FlushLater();

  void Dispatch(ClientId client, AgentRequest request);
  absl::StatusOr<HelloRequest::Reply> Greet(const HelloRequest& request);
  StatusRequest::Reply Status();
  void Reserve(ClientId client, ReserveRequest request);
  template <typename Request>
  void ServeSupervisor(ClientId client, Request request);
  template <typename Request>
  void ServeOperator(ClientId client, const Request& request);

  absl::Status RetireKey();
  void MoveTrailsToNewKey();
  void RenewSensorIfOutdated();
  void LeaveIfIdle();
  void HandOver(int tries);

  const StateFolder& state_;
  const AgentConfig& config_;
  const NodeKey& key_;
  Metrics& metrics_;
  Outputs& outputs_;
  EventLoop& loop_;
  const bool on_demand_;
  TrailSyncer syncer_;
  UnfinishedTrails unfinished_{state_, key_, loop_, metrics_, syncer_};
  SandboxIndex by_cgroup_;
  NodeSensor sensor_;
  ClientConnections clients_;
  SandboxManager sandboxes_{clients_, loop_};
  ContainerManager containers_;
  RestartRecovery recovery_{sandboxes_, containers_};
  std::optional<RetentionScheduler> retention_;
  bool flush_due_ = false;
  bool shutting_down_ = false;
  bool has_retired_key_ = false;
};

}  // namespace picket

#endif  // PICKET_AGENT_SERVER_H_
