// The agent's main loop: drains the sensor, and serves supervisors and operators.
#ifndef PICKET_AGENT_SERVER_H_
#define PICKET_AGENT_SERVER_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "agent/metrics.h"
#include "agent/sensor.h"
#include "agent/watched_sandbox.h"
#include "base/channel.h"
#include "base/event_loop.h"

namespace picket {

// How long an agent that was started on demand outlives its last client.
inline constexpr absl::Duration kIdleLife = absl::Seconds(3);

class Server {
 public:
  Server(const StateFolder& state, const NodeKey& key, Metrics& metrics, EventLoop& loop,
         bool on_demand)
      : state_(state), key_(key), metrics_(metrics), loop_(loop), on_demand_(on_demand) {}

  absl::Status Start(Fd listener);
  // Ends every sandbox, since nothing would record it, then stops the loop.
  void Shutdown();

 private:
  struct Client {
    Channel channel;
    pid_t pid = 0;
    std::unique_ptr<WatchedSandbox> sandbox;
    // Operators, by client number, who are waiting for this sandbox to end.
    std::vector<uint64_t> killers;
    // Those who are waiting for its supervisor to widen its egress.
    std::vector<uint64_t> allowers;
    bool stopping = false;
    std::vector<Fd> reply_fds;  // go with the next reply
  };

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
  void DrainWhileBusy();
  void FlushTrails();

  const StateFolder& state_;
  const NodeKey& key_;
  Metrics& metrics_;
  EventLoop& loop_;
  const bool on_demand_;
  Fd listener_;
  std::unique_ptr<Sensor> sensor_;
  std::map<uint64_t, Client> clients_;
  absl::flat_hash_map<uint64_t, WatchedSandbox*> by_cgroup_;
  uint64_t accepted_ = 0;
  bool checkpoint_due_ = false;
  bool shutting_down_ = false;
};

}  // namespace picket

#endif  // PICKET_AGENT_SERVER_H_
