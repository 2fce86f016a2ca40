// The part of the agent that guards containers which Picket did not launch, and which so have no
// supervisor.
#ifndef PICKET_AGENT_WARDEN_H_
#define PICKET_AGENT_WARDEN_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "agent/api/config.h"
#include "agent/watched_sandbox.h"

namespace picket {

class Warden {
 public:
  struct Post {
    Node node;
    const AgentConfig& config;
    // Events go to the sandboxes in here.
    absl::flat_hash_map<uint64_t, WatchedSandbox*>& by_cgroup;
    std::function<void()> on_trail_ended;
  };

  virtual ~Warden() = default;

  // Takes those that an earlier agent guarded, whether or not this one is configured to.
  virtual absl::Status Start(const Post& post,
                             std::vector<std::unique_ptr<WatchedSandbox>> inherited) = 0;
  // While it is, the agent stays, and keeps its sensor.
  virtual bool IsOnDuty() const = 0;
  virtual bool IsReady() const = 0;
  virtual bool Guards(const std::string& sandbox) const = 0;
  // What a supervisor would be told.
  virtual void Notice(const std::string& sandbox, const Json& notice) = 0;
  // The OCI hook's request, `retire`, or an operator's about a container that it guards.
  virtual absl::StatusOr<Json> Handle(const Json& request) = 0;
  virtual void FlushTrails() = 0;
};

}  // namespace picket

#endif  // PICKET_AGENT_WARDEN_H_
