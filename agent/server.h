// The agent's main loop: drains the sensor, and serves supervisors and operators.
#ifndef PICKET_AGENT_SERVER_H_
#define PICKET_AGENT_SERVER_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "agent/api/config.h"
#include "agent/metrics.h"
#include "agent/recording/retention_scheduler.h"
#include "agent/warden.h"
#include "agent/watched_sandbox.h"
#include "base/channel.h"
#include "base/event_loop.h"
#include "sensor/sensor.h"

namespace picket {

// How long an agent that was started on demand outlives its last client.
inline constexpr absl::Duration kIdleLife = absl::Seconds(3);

class Server {
 public:
  Server(const StateFolder& state, const AgentConfig& config, const NodeKey& key, Metrics& metrics,
         Outputs& outputs, EventLoop& loop, bool on_demand, std::unique_ptr<Warden> warden)
      : state_(state),
        config_(config),
        key_(key),
        metrics_(metrics),
        outputs_(outputs),
        loop_(loop),
        on_demand_(on_demand),
        unfinished_(state, key, loop, metrics, syncer_),
        warden_(std::move(warden)) {}
  ~Server();

  absl::Status Start(Fd listener);
  // Leaves the sandboxes running, and their trails whole, for the next agent. Then stops the loop.
  void Shutdown();

 private:
  struct Client {
    void Tell(const Json& notice);

    std::optional<Channel> channel;  // empty for an inherited sandbox, until its supervisor is back
    std::vector<Json> backlog;       // notices that wait for that
    pid_t pid = 0;
    std::unique_ptr<WatchedSandbox> sandbox;
    // Operators, by client number, who are waiting for this sandbox to end.
    std::vector<uint64_t> killers;
    // Those who are waiting for its supervisor to widen its egress.
    std::vector<uint64_t> allowers;
    bool stopping = false;
    std::vector<Fd> reply_fds;  // go with the next reply
  };

  // These are in succession.cc.
  absl::Status UseSensor(absl::StatusOr<SensorObjects> objects);
  absl::Status LoadSensor();
  absl::Status InheritSandboxes();
  void SweepUnrecorded(const RegistryEntry& entry);
  void AwaitSupervisor(uint64_t number);
  absl::StatusOr<Json> Rejoin(uint64_t number, const Json& request);
  void RenewSensor();
  void HandOver(int tries);

  Node node() {
    return {state_,
            key_,
            config_.retention,
            *sensor_,
            metrics_,
            outputs_,
            loop_,
            syncer_,
            unfinished_,
            [this] { FlushTrails(); },
            [this] { FlushLater(); },
            [this] { retention_->PruneNow(); }};
  }
  Recorder::Notify NotifierOf(const std::string& sandbox);
  Json Status();
  void Accept();
  void Serve(uint64_t number);
  // Returns the reply, or null where none is due yet.
  absl::StatusOr<Json> Handle(uint64_t number, Client& client, Json request);
  absl::StatusOr<Json> HandleSupervisor(Client& client, const Json& request);
  absl::StatusOr<Json> HandleOperator(uint64_t number, const Json& request);
  absl::StatusOr<Json> Reserve(Client& client, Json request);
  Client* FindSupervisor(const std::string& sandbox);
  void AnswerOperator(uint64_t number, const std::string& error);
  void Stop(Client& client, const Json& why);
  void Finish(Client& client, Json end);
  void Sweep(uint64_t number, int tries);
  void LeaveIfIdle();

  void OnEvent(const EventView& event);
  void WaitForEvents();
  void DrainSoon(absl::Duration delay = absl::ZeroDuration());
  void DrainWhileBusy();
  void FlushTrails();
  void FlushLater();
  void RotateSoon();

  const StateFolder& state_;
  const AgentConfig& config_;
  const NodeKey& key_;
  Metrics& metrics_;
  Outputs& outputs_;
  EventLoop& loop_;
  const bool on_demand_;
  Fd listener_;
  TrailSyncer syncer_;
  UnfinishedTrails unfinished_;
  std::unique_ptr<Sensor> sensor_;
  // Inherited bindings that no ledger entry names. They refuse everything until their supervisors
  // have ended them.
  std::map<uint64_t, std::unique_ptr<Sensor::Binding>> unclaimed_;
  std::map<uint64_t, Client> clients_;
  absl::flat_hash_map<uint64_t, WatchedSandbox*> by_cgroup_;
  std::unique_ptr<Warden> warden_;
  std::optional<RetentionScheduler> retention_;
  uint64_t accepted_ = 0;
  bool flush_due_ = false;
  bool rotation_due_ = false;
  bool drain_due_ = false;
  bool sensor_is_outdated_ = false;
  bool shutting_down_ = false;
};

}  // namespace picket

#endif  // PICKET_AGENT_SERVER_H_
